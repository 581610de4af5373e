// Arrow's Parquet and IPC readers, and the C table of arrow_module.h.
#include "formats/arrow/arrow_bridge.h"

#include <arrow/ipc/reader.h>
#include <parquet/arrow/schema.h>

#include <algorithm>

namespace bridge {
namespace {

using Batches = std::shared_ptr<arrow::RecordBatchReader>;
using ParquetReader = std::shared_ptr<parquet::arrow::FileReader>;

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

// Each walk has a reader of its own, because the batch size is a reader's, and is looked up
// again for every batch.
arrow::Result<ParquetReader> parquet_reader(const arrow_reader &reader) {
    // Without these two settings a whole row group is read into memory at once.
    parquet::ReaderProperties properties(pool());
    properties.enable_buffered_stream();
    properties.set_page_checksum_verification(true);
    parquet::ArrowReaderProperties arrow_properties;
    arrow_properties.set_pre_buffer(false);

    parquet::arrow::FileReaderBuilder builder;
    ARROW_RETURN_NOT_OK(builder.Open(reader.file, properties, reader.parquet));
    return builder.memory_pool(pool())->properties(arrow_properties)->Build();
}

bool open_parquet(const char *path, arrow_reader **opened, uint64_t *rows, annvil_error *err) {
    return guarded(err, [&] {
        auto reader = std::make_unique<arrow_reader>();
        ARROW_ASSIGN_OR_RAISE(reader->file, arrow::io::ReadableFile::Open(path, pool()));
        ARROW_ASSIGN_OR_RAISE(const ParquetReader file, parquet_reader(*reader));
        ARROW_RETURN_NOT_OK(file->GetSchema(&reader->schema));
        const auto metadata = file->parquet_reader()->metadata();
        reader->parquet = metadata;
        *rows = static_cast<uint64_t>(metadata->num_rows());
        for (int group = 0; group + 1 < metadata->num_row_groups(); group++)
            reader->starts.push_back(
                reader->starts.back() +
                static_cast<uint64_t>(std::max<int64_t>(metadata->RowGroup(group)->num_rows(), 0)));
        *opened = reader.release();
        return arrow::Status::OK();
    });
}

// Parquet numbers only the leaves of its schema.
std::vector<int> leaves_of(const parquet::SchemaDescriptor &schema,
                           const std::vector<int> &columns) {
    std::vector<int> leaves;
    for (int leaf = 0; leaf < schema.num_columns(); leaf++)
        if (std::ranges::binary_search(
                columns, schema.group_node()->FieldIndex(*schema.GetColumnRoot(leaf))))
            leaves.push_back(leaf);
    return leaves;
}

arrow::Result<Batches> parquet_batches(const arrow_reader &reader, const std::vector<int> &columns,
                                       int64_t batch_rows, uint64_t first_row) {
    ARROW_ASSIGN_OR_RAISE(const ParquetReader file, parquet_reader(reader));
    const auto group = static_cast<int>(std::ranges::upper_bound(reader.starts, first_row) -
                                        reader.starts.begin()) -
                       1;
    file->set_batch_size(batch_rows);
    ARROW_ASSIGN_OR_RAISE(
        const Batches batches,
        file->GetRecordBatchReader(std::vector<int>{group},
                                   leaves_of(*reader.parquet->schema(), columns)));
    // The batches do not keep their reader alive.
    const auto both = std::make_shared<std::pair<ParquetReader, Batches>>(file, batches);
    return Batches(both, batches.get());
}

// All columns, if none are named.
arrow::Result<Batches> ipc_batches(const arrow_reader &reader, std::vector<int> columns) {
    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.memory_pool = pool();
    options.use_threads = false;
    options.included_fields = std::move(columns);
    if (!reader.ipc_has_footer) {
        ARROW_ASSIGN_OR_RAISE(auto size, reader.file->GetSize());
        ARROW_ASSIGN_OR_RAISE(auto input,
                              arrow::io::RandomAccessFile::GetStream(reader.file, 0, size));
        return arrow::ipc::RecordBatchStreamReader::Open(input, options);
    }
    ARROW_ASSIGN_OR_RAISE(auto file, arrow::ipc::RecordBatchFileReader::Open(reader.file, options));
    auto next = [file, i = 0]() mutable -> arrow::Result<std::shared_ptr<arrow::RecordBatch>> {
        if (i == file->num_record_batches())
            return nullptr;
        return file->ReadRecordBatch(i++);
    };
    return arrow::RecordBatchReader::MakeFromIterator(arrow::MakeFunctionIterator(next),
                                                      file->schema());
}

bool open_ipc(const char *path, bool has_footer, arrow_reader **opened, uint64_t *rows,
              annvil_error *err) {
    return guarded(err, [&] {
        auto reader = std::make_unique<arrow_reader>();
        reader->ipc_has_footer = has_footer;
        ARROW_ASSIGN_OR_RAISE(reader->file, arrow::io::ReadableFile::Open(path, pool()));
        ARROW_ASSIGN_OR_RAISE(auto batches, ipc_batches(*reader, {}));
        reader->schema = batches->schema();
        if (reader->schema->num_fields() > 1) { // one column is enough to count rows by
            ARROW_ASSIGN_OR_RAISE(batches, ipc_batches(*reader, {0}));
        }
        *rows = 0;
        for (const auto &batch : *batches) {
            ARROW_RETURN_NOT_OK(batch);
            *rows += static_cast<uint64_t>((*batch)->num_rows());
        }
        *opened = reader.release();
        return arrow::Status::OK();
    });
}

bool export_schema(arrow_reader *reader, ArrowSchema *schema, annvil_error *err) {
    return guarded(err, [&] { return arrow::ExportSchema(*reader->schema, schema); });
}

uint64_t start_before(arrow_reader *reader, uint64_t row) {
    return *(std::ranges::upper_bound(reader->starts, row) - 1);
}

uint64_t start_after(arrow_reader *reader, uint64_t row) {
    const auto next = std::ranges::upper_bound(reader->starts, row);
    return next == reader->starts.end() ? UINT64_MAX : *next;
}

bool stream_columns(arrow_reader *reader, const int *columns, size_t column_count,
                    int64_t batch_rows, uint64_t first_row, ArrowArrayStream *stream,
                    annvil_error *err) {
    return guarded(err, [&] {
        const std::vector<int> chosen(columns, columns + column_count);
        ARROW_ASSIGN_OR_RAISE(
            auto batches, reader->parquet ? parquet_batches(*reader, chosen, batch_rows, first_row)
                                          : ipc_batches(*reader, chosen));
        return arrow::ExportRecordBatchReader(std::make_shared<CheckedBatches>(std::move(batches)),
                                              stream);
    });
}

void close_reader(arrow_reader *reader) {
    delete reader;
}

} // namespace
} // namespace bridge

extern "C" ANNVIL_API const arrow_module annvil_arrow_module = {
    .open_parquet = bridge::open_parquet,
    .open_ipc = bridge::open_ipc,
    .schema = bridge::export_schema,
    .start_before = bridge::start_before,
    .start_after = bridge::start_after,
    .stream = bridge::stream_columns,
    .close = bridge::close_reader,
    .split_csv = bridge::split_csv,
    .parse_json = bridge::parse_json,
    .append = bridge::append_rows,
    .finish = bridge::finish_file,
};
