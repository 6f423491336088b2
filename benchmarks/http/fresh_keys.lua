-- For wrk: posts its argument as JSON, each time with a new Idempotency-Key. Run it with one thread.

local head, tail
local sent = 0

function init(args)
  local headers = {
    ["Content-Type"] = "application/json",
    ["Idempotency-Key"] = "3f2b8c1e-7a4d-4e9b-b6c5-SERIAL",
    ["X-User"] = "user-1042",
  }
  head, tail = wrk.format("POST", nil, headers, args[1]):match("^(.-)SERIAL(.*)$")
end

function request()
  sent = sent + 1
  return head .. string.format("%012d", sent) .. tail
end

function done(summary)
  local errors = summary.errors
  local failed = errors.connect + errors.read + errors.write + errors.status + errors.timeout
  print(string.format("totals %d %d %d", summary.requests, failed, summary.duration))
end
