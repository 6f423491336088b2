#pragma once

// The guard's own answers, as RFC 9457 problem details.

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <idem/core/error.hpp>
#include <idem/http/message.hpp>

namespace idem::http {

/// Why the guard answers in place of the handler.
enum class ProblemKind {
  no_caller,
  key_missing,
  key_malformed,
  too_deep,
  token_rejected,
  in_progress,
  mismatch,
  in_doubt,
  not_replayable,
  unavailable,
  failed,
};

/// An answer of the guard's own. It holds nothing from the request or from an exception.
struct Problem {
  ProblemKind kind;
  int status;
  /// A URI that clients can rely on.
  std::string_view type;
  std::string_view title;
  std::string detail;
};

/// The problem of this kind. `detail` replaces its usual explanation.
inline Problem problem(ProblemKind kind, std::string_view detail = {}) {
  struct Row {
    int status;
    std::string_view type, title, detail;
  };
  static constexpr std::array<Row, 11> rows{{
      {401, "urn:idem:no-caller", "The caller is unknown", "Authenticate, then send the request again."},
      {400, "urn:idem:key-missing", "The idempotency key is missing", "This operation needs one."},
      {400, "urn:idem:key-malformed", "The idempotency key is malformed", "Send a UUID."},
      {400, "urn:idem:too-deep", "The body is nested too deeply", "Send a flatter body."},
      {403, "urn:idem:token-rejected", "The token is not valid",
       "It is unknown, expired, used or another user's. Get a new one."},
      {409, "urn:idem:in-progress", "The request is still being processed",
       "Send it again shortly, with the same key."},
      {422, "urn:idem:mismatch", "The key was used for another request",
       "The method, path, query or body differs from the first request with this key."},
      {409, "urn:idem:in-doubt", "The request may or may not have taken effect",
       "Do not send it with a new key until its outcome is known."},
      {410, "urn:idem:not-replayable", "The request was processed, but its response was not kept",
       "The response was streamed or too large. Do not send the request with a new key."},
      {503, "urn:idem:unavailable", "The request cannot be processed now",
       "Send it again later, with the same key."},
      {500, "urn:idem:failed", "The request failed", "It may be sent again, with the same key."},
  }};
  const Row& row = rows.at(static_cast<std::size_t>(kind));
  return {kind, row.status, row.type, row.title, std::string{detail.empty() ? row.detail : detail}};
}

/// The problem as application/problem+json, with the headers that its status calls for.
inline Response problem_json(const Problem& problem) {
  const nlohmann::json body{{"type", problem.type},
                            {"title", problem.title},
                            {"status", problem.status},
                            {"detail", problem.detail}};
  Response response{problem.status, {{"Content-Type", "application/problem+json"}}, body.dump()};
  // Not the rest of the holder's lease: most handlers finish long before that.
  if (problem.kind == ProblemKind::in_progress || problem.kind == ProblemKind::unavailable)
    response.headers.push_back({"Retry-After", "1"});
  if (problem.kind == ProblemKind::no_caller) response.headers.push_back({"WWW-Authenticate", "Bearer"});
  return response;
}

/// A request that the guard turns away before it asks the store. Its text is meant for the client.
class BadRequest : public InvalidArgument {
 public:
  BadRequest(ProblemKind kind, const std::string& cause) : InvalidArgument(cause), kind_(kind) {}

  [[nodiscard]] ProblemKind kind() const noexcept { return kind_; }

 private:
  ProblemKind kind_;
};

}  // namespace idem::http
