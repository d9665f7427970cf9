#include "server/api/format_fields.h"

namespace weft {
namespace {

using FormatKind = OutputFormat::Kind;

void set_format(const RequestField& field, FormatKind kind, std::string source, ReplyShape& shape) {
  if (shape.format) field.decline("the request has another output format too; give only one");
  shape.format = OutputFormat{kind, std::move(source)};
}

void read_schema_format(const RequestField& field, ReplyShape& shape) {
  if (!field.is_text() && !field.is_object() && !field.is_flag()) field.refuse("a JSON schema");
  set_format(field, FormatKind::JsonSchema, field.is_text() ? field.text() : field.dump(), shape);
}

void read_regex_format(const RequestField& field, ReplyShape& shape) {
  set_format(field, FormatKind::Regex, field.text(), shape);
}

void read_ebnf_format(const RequestField& field, ReplyShape& shape) {
  set_format(field, FormatKind::Ebnf, field.text(), shape);
}

// A JSON string is also a literal of EBNF.
void read_choice_format(const RequestField& field, ReplyShape& shape) {
  if (field.size() == 0) field.refuse("a list of at least one text");
  std::string choices;
  field.for_each([&](const RequestField& choice) {
    choices += (choices.empty() ? "" : " | ") + quote_json(choice.text());
  });
  set_format(field, FormatKind::Ebnf, "root ::= " + choices, shape);
}

// A format with no schema asks for any object.
void read_schema_holder(const RequestField& field, RequestObject& holder, ReplyShape& shape) {
  holder.ignore({"name", "description", "strict"});
  const auto schema = holder.find("schema");
  if (schema) {
    read_schema_format(*schema, shape);
  } else {
    set_format(field, FormatKind::JsonObject, "", shape);
  }
}

void read_structured_outputs(RequestObject options, ReplyShape& shape) {
  if (const auto field = options.find("json")) read_schema_format(*field, shape);
  if (const auto field = options.find("regex")) read_regex_format(*field, shape);
  if (const auto field = options.find("grammar")) read_ebnf_format(*field, shape);
  if (const auto field = options.find("choice")) read_choice_format(*field, shape);
  if (const auto field = options.find("json_object"); field && field->flag()) {
    set_format(*field, FormatKind::JsonObject, "", shape);
  }
  options.finish();
}

}  // namespace

void read_output_format(const RequestField& field, ReplyShape& shape) {
  RequestObject format(field);
  const std::string& type =
      format.get("type").one_of({"text", "json_object", "json_schema", "json", "regex", "ebnf"});
  if (type == "regex") {
    read_regex_format(format.get("regex"), shape);
  } else if (type == "ebnf") {
    read_ebnf_format(format.get("ebnf"), shape);
  } else if (const auto nested = type == "text" ? std::nullopt : format.find("json_schema")) {
    RequestObject holder(*nested);
    if (!holder.find("schema") && !holder.find("name")) {
      read_schema_format(*nested, shape);  // As TensorRT-LLM takes it.
    } else {
      read_schema_holder(*nested, holder, shape);
      holder.finish();
    }
  } else if (type != "text") {
    if (type == "json_schema") format.get("schema");
    read_schema_holder(field, format, shape);
  }
  format.finish();
}

void read_guided_fields(RequestObject& request, ReplyShape& shape) {
  if (const auto field = request.find("structured_outputs")) read_structured_outputs(*field, shape);
  for (const std::string_view key : {"guided_json", "json_schema"}) {
    if (const auto field = request.find(key)) read_schema_format(*field, shape);
  }
  for (const std::string_view key : {"guided_regex", "regex"}) {
    if (const auto field = request.find(key)) read_regex_format(*field, shape);
  }
  for (const std::string_view key : {"guided_grammar", "grammar", "ebnf"}) {
    const auto field = request.find(key);
    // To llama-server, an empty grammar is none.
    if (field && !(key == "grammar" && field->text().empty())) read_ebnf_format(*field, shape);
  }
  if (const auto field = request.find("guided_choice")) read_choice_format(*field, shape);
  request.ignore({"guided_decoding_backend"});
}

}  // namespace weft
