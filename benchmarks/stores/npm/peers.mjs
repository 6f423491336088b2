// Times the npm peers when redis.cpp asks. It stays running, so that its code stays compiled.
// Usage: node peers.mjs <Redis URL>
// The list "orders" brings "<peer> <callers> <calls each>"; "answers" takes "<first call> <replay>" in ns.

import { randomUUID } from "node:crypto";
import { IdempotencyConfig, makeIdempotent } from "@aws-lambda-powertools/idempotency";
import { CachePersistenceLayer } from "@aws-lambda-powertools/idempotency/cache";
import { Idempotency } from "@node-idempotency/core";
import { RedisStorageAdapter } from "@node-idempotency/storage-adapter-redis";
import { createClient } from "@redis/client";

const url = process.argv[2];
const body = { account: "1042", amount: 1999, currency: "EUR" };
const result = "r".repeat(100);
let effects = 0;

function handler() {
  ++effects;
  return result;
}

// It is given the key alone: with payload validation, its Redis layer fails every retry.
async function powertools() {
  const config = new IdempotencyConfig({});
  config.registerLambdaContext({ getRemainingTimeInMillis: () => 30_000 });
  // A timer for each command, the client's default, would only slow it down.
  const client = await createClient({ url, commandOptions: { timeout: undefined } }).connect();
  return makeIdempotent(handler, { persistenceStore: new CachePersistenceLayer({ client }), config });
}

async function nodeIdempotency() {
  const storage = new RedisStorageAdapter({ url });
  await storage.connect();
  const guard = new Idempotency(storage);
  return async (key) => {
    const request = { method: "POST", path: "/payments", headers: { "idempotency-key": key }, body };
    const recorded = await guard.onRequest(request);
    if (recorded) return recorded.body;
    const response = { body: handler() };
    await guard.onResponse(request, response);
    return response.body;
  };
}

async function nanosecondsEach(call, keysOfCallers) {
  const start = process.hrtime.bigint();
  await Promise.all(
    keysOfCallers.map(async (keys) => {
      for (const key of keys) if ((await call(key)) !== result) throw new Error("wrong result");
    }),
  );
  return Number(process.hrtime.bigint() - start) / (keysOfCallers.length * keysOfCallers[0].length);
}

const peers = { Powertools: await powertools(), "node-idempotency": await nodeIdempotency() };
const control = await createClient({ url, commandOptions: { timeout: undefined } }).connect();
for (let order; (order = await control.blPop("orders", 600)); ) {
  const [name, callers, calls] = order.element.split(" ");
  const keys = Array.from({ length: callers }, () => Array.from({ length: calls }, () => randomUUID()));
  effects = 0;
  const first = await nanosecondsEach(peers[name], keys);
  const replay = await nanosecondsEach(peers[name], keys);
  if (effects !== callers * calls) throw new Error(`${name} ran ${effects} handlers`);
  await control.rPush("answers", `${first} ${replay}`);
}
process.exit(1);
