// Adapts JSON Schemas to what providers accept. The engine still enforces the original.
#pragma once

#include <optional>

#include <stepwell/base/json.hpp>

namespace stepwell::models {

/// Fixes what providers reject even in non-strict mode: the root becomes a plain object, with no reference or
/// combinator, and every array gets `items`.
Json normalize_schema(const Json& schema);

/// As `normalize_schema`, with large length bounds moved to descriptions. A server may unroll a bound in a grammar, and
/// from 2,000 on llama.cpp then silently drops the whole grammar.
Json make_grammar_schema(const Json& schema);

/// Returns nothing if strict mode would lose a constraint, or force the model to invent an optional value.
std::optional<Json> make_openai_strict_schema(const Json& schema);

/// Moves unsupported bounds to descriptions. Returns nothing if `schema` has an open object, an unconstrained value or
/// recursion.
std::optional<Json> make_anthropic_strict_schema(const Json& schema);

/// Moves the keywords that Gemini does not support to descriptions.
Json make_gemini_schema(const Json& schema);

}  // namespace stepwell::models
