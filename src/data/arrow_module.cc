// The only C++ in annvil: Arrow's readers and writer behind the C table of arrow_module.h.
#include <arrow/api.h>
#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/io/file.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>

#include "data/arrow_module.h"

#include <cstdio>
#include <fcntl.h>
#include <numeric>

struct arrow_reader {
    std::unique_ptr<parquet::arrow::FileReader> parquet;
};

struct arrow_writer {
    std::shared_ptr<arrow::io::FileOutputStream> file;
    std::unique_ptr<parquet::arrow::FileWriter> parquet;
};

namespace {

// Arrow's own pool holds on to freed pages, which shows in the resident set.
arrow::MemoryPool *pool() {
    return arrow::system_memory_pool();
}

// Parquet's core throws, and no exception may reach C.
template <typename Work> arrow::Status caught(Work work) {
    try {
        return work();
    } catch (const std::exception &problem) {
        return arrow::Status::IOError(problem.what());
    }
}

template <typename Work> bool guarded(annvil_error *err, Work work) {
    const arrow::Status status = caught(work);
    if (!status.ok())
        std::snprintf(err->message, sizeof err->message, "%s", status.message().c_str());
    return status.ok();
}

// The C side indexes buffers by what a batch says of itself, so each is validated first.
class CheckedBatches final : public arrow::RecordBatchReader {
  public:
    explicit CheckedBatches(std::shared_ptr<arrow::RecordBatchReader> batches)
        : batches_(std::move(batches)) {}

    [[nodiscard]] std::shared_ptr<arrow::Schema> schema() const override {
        return batches_->schema();
    }

    arrow::Status ReadNext(std::shared_ptr<arrow::RecordBatch> *batch) override {
        return caught([&] {
            ARROW_RETURN_NOT_OK(batches_->ReadNext(batch));
            return *batch ? (*batch)->ValidateFull() : arrow::Status::OK();
        });
    }

  private:
    std::shared_ptr<arrow::RecordBatchReader> batches_;
};

bool open_reader(const char *path, arrow_reader **opened, ArrowSchema *schema, uint64_t *rows,
                 annvil_error *err) {
    return guarded(err, [&] {
        // Without these two settings a whole row group is read into memory at once.
        parquet::ReaderProperties properties(pool());
        properties.enable_buffered_stream();
        properties.set_page_checksum_verification(true);
        parquet::ArrowReaderProperties arrow_properties;
        arrow_properties.set_pre_buffer(false);

        parquet::arrow::FileReaderBuilder builder;
        ARROW_ASSIGN_OR_RAISE(auto file, arrow::io::ReadableFile::Open(path, pool()));
        ARROW_RETURN_NOT_OK(builder.Open(file, properties));
        auto reader = std::make_unique<arrow_reader>();
        ARROW_ASSIGN_OR_RAISE(reader->parquet,
                              builder.memory_pool(pool())->properties(arrow_properties)->Build());
        std::shared_ptr<arrow::Schema> fields;
        ARROW_RETURN_NOT_OK(reader->parquet->GetSchema(&fields));
        ARROW_RETURN_NOT_OK(arrow::ExportSchema(*fields, schema));
        *rows = static_cast<uint64_t>(reader->parquet->parquet_reader()->metadata()->num_rows());
        *opened = reader.release();
        return arrow::Status::OK();
    });
}

bool stream_column(arrow_reader *reader, int column, int64_t batch_rows, ArrowArrayStream *stream,
                   annvil_error *err) {
    return guarded(err, [&] {
        parquet::arrow::FileReader &file = *reader->parquet;
        const auto *leaf = &file.manifest().schema_fields.at(static_cast<size_t>(column));
        while (!leaf->is_leaf())
            leaf = &leaf->children.at(0);
        std::vector<int> row_groups(static_cast<size_t>(file.num_row_groups()));
        std::iota(row_groups.begin(), row_groups.end(), 0);
        file.set_batch_size(batch_rows);
        ARROW_ASSIGN_OR_RAISE(auto batches,
                              file.GetRecordBatchReader(row_groups, {leaf->column_index}));
        return arrow::ExportRecordBatchReader(std::make_shared<CheckedBatches>(std::move(batches)),
                                              stream);
    });
}

void close_reader(arrow_reader *reader) {
    delete reader;
}

arrow::Result<std::shared_ptr<arrow::Array>> flat_array(const column_values &column,
                                                        int64_t count) {
    if (column.type == COLUMN_STRING) {
        arrow::StringBuilder strings(pool());
        for (int64_t i = 0; i < count; i++) {
            const char *text = static_cast<const char *const *>(column.values)[i];
            ARROW_RETURN_NOT_OK(text ? strings.Append(text) : strings.AppendNull());
        }
        return strings.Finish();
    }
    const std::shared_ptr<arrow::DataType> types[] = {arrow::int64(), arrow::uint64(),
                                                      arrow::float64()};
    const auto &type = types[column.type];
    const auto values = std::make_shared<arrow::Buffer>(static_cast<const uint8_t *>(column.values),
                                                        count * type->byte_width());
    return arrow::MakeArray(arrow::ArrayData::Make(type, count, {nullptr, values}, 0));
}

bool append_rows(arrow_writer **writer, int descriptor, const column_values *columns,
                 size_t column_count, size_t row_count, annvil_error *err) {
    return guarded(err, [&] {
        const auto rows = static_cast<int64_t>(row_count);
        arrow::FieldVector fields;
        arrow::ArrayVector arrays;
        for (const column_values *column = columns; column < columns + column_count; column++) {
            const auto size = static_cast<int32_t>(column->list_size);
            ARROW_ASSIGN_OR_RAISE(auto array, flat_array(*column, rows * std::max(size, 1)));
            if (size > 0) {
                ARROW_ASSIGN_OR_RAISE(array, arrow::FixedSizeListArray::FromArrays(array, size));
            }
            fields.push_back(arrow::field(column->name, array->type()));
            arrays.push_back(array);
        }
        const auto table = arrow::Table::Make(arrow::schema(fields), arrays);
        ARROW_RETURN_NOT_OK(table->ValidateFull());
        if (!*writer) {
            auto started = std::make_unique<arrow_writer>();
            ARROW_ASSIGN_OR_RAISE(started->file, arrow::io::FileOutputStream::Open(
                                                     fcntl(descriptor, F_DUPFD_CLOEXEC, 0)));
            ARROW_ASSIGN_OR_RAISE(started->parquet, parquet::arrow::FileWriter::Open(
                                                        *table->schema(), pool(), started->file));
            *writer = started.release();
        }
        return (*writer)->parquet->WriteTable(*table, rows);
    });
}

bool finish_file(arrow_writer *writer, annvil_error *err) {
    const std::unique_ptr<arrow_writer> owned(writer);
    return !owned || guarded(err, [&] {
        ARROW_RETURN_NOT_OK(owned->parquet->Close());
        return owned->file->Close();
    });
}

} // namespace

extern "C" ANNVIL_API const arrow_module annvil_arrow_module = {
    open_reader, stream_column, close_reader, append_rows, finish_file};
