// Arrow's CSV and JSON parsers, over text that the C side has read.
#include "data/arrow_bridge.h"

#include <arrow/csv/parser.h>
#include <arrow/io/memory.h>
#include <arrow/json/api.h>

namespace bridge {
namespace {

arrow::Result<std::shared_ptr<arrow::Table>> read_json(const char *text, size_t size,
                                                       const arrow::json::ParseOptions &options) {
    auto blocks = arrow::json::ReadOptions::Defaults();
    blocks.use_threads = false;
    blocks.block_size = static_cast<int32_t>(size) + 1;
    const auto input = std::make_shared<arrow::io::BufferReader>(
        std::make_shared<arrow::Buffer>(std::string_view(text, size)));
    ARROW_ASSIGN_OR_RAISE(auto reader,
                          arrow::json::TableReader::Make(pool(), input, blocks, options));
    return reader->Read();
}

// A string that looks like a date keeps its text. Of an object only the id is ever read, so its
// other fields need not agree between blocks.
// NOLINTNEXTLINE(misc-no-recursion): the C side limits the nesting
std::shared_ptr<arrow::DataType> plain_type(const std::shared_ptr<arrow::DataType> &type) {
    switch (type->id()) {
    case arrow::Type::TIMESTAMP:
        return arrow::utf8();
    case arrow::Type::STRUCT: {
        arrow::FieldVector kept;
        for (const auto &field : type->fields())
            if (field->name() == "id" || field->name() == "_id")
                kept.push_back(field->WithType(plain_type(field->type())));
        return arrow::struct_(kept);
    }
    case arrow::Type::LIST:
        return arrow::list(plain_type(type->field(0)->type()));
    default:
        return type;
    }
}

} // namespace

bool split_csv(const char *text, size_t size, char delimiter, char *cells, size_t *cells_size,
               size_t *used, annvil_error *err) {
    return guarded(err, [&] {
        auto options = arrow::csv::ParseOptions::Defaults();
        options.delimiter = delimiter;
        options.newlines_in_values = true;
        arrow::csv::BlockParser parser(pool(), options, -1, -1, 1);
        *cells_size = 0;
        uint32_t parsed = 0;
        arrow::Status status = parser.Parse(std::string_view(text, size), &parsed);
        *used = status.ok() && parser.num_rows() > 0 ? parsed : 0;
        if (*used == 0) // Arrow calls a block without one whole record invalid
            return status.IsInvalid() ? arrow::Status::OK() : status;
        return parser.VisitLastRow([&](const uint8_t *cell, uint32_t cell_size, auto...) {
            *std::copy_n(cell, cell_size, cells + *cells_size) = 0;
            *cells_size += cell_size + 1;
            return arrow::Status::OK();
        });
    });
}

bool survey_json(arrow_reader **reader, const char *text, size_t size, uint64_t *rows,
                 annvil_error *err) {
    return guarded(err, [&] {
        ARROW_ASSIGN_OR_RAISE(auto table,
                              read_json(text, size, arrow::json::ParseOptions::Defaults()));
        arrow::FieldVector fields;
        for (const auto &field : table->schema()->fields())
            fields.push_back(field->WithType(plain_type(field->type())));
        auto schema = arrow::schema(fields);
        if (*reader) {
            ARROW_ASSIGN_OR_RAISE(schema,
                                  arrow::UnifySchemas({(*reader)->schema, schema},
                                                      arrow::Field::MergeOptions::Permissive()));
        } else {
            *reader = new arrow_reader;
        }
        (*reader)->schema = std::move(schema);
        *rows = static_cast<uint64_t>(table->num_rows());
        return arrow::Status::OK();
    });
}

bool parse_json(arrow_reader *reader, const char *text, size_t size, const int *columns,
                size_t column_count, ArrowArray *batch, annvil_error *err) {
    return guarded(err, [&] {
        arrow::FieldVector fields;
        for (size_t i = 0; i < column_count; i++)
            fields.push_back(reader->schema->field(columns[i]));
        auto options = arrow::json::ParseOptions::Defaults();
        options.explicit_schema = arrow::schema(fields);
        options.unexpected_field_behavior = arrow::json::UnexpectedFieldBehavior::Ignore;
        ARROW_ASSIGN_OR_RAISE(auto table, read_json(text, size, options));
        ARROW_ASSIGN_OR_RAISE(auto rows, table->CombineChunksToBatch(pool()));
        ARROW_RETURN_NOT_OK(rows->ValidateFull());
        return arrow::ExportRecordBatch(*rows, batch);
    });
}

} // namespace bridge
