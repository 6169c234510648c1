// Connects with nats.js once for each set of options on stdin, and prints which got through.
"use strict";

const assert = require("node:assert");
const { readFileSync } = require("node:fs");
const { connect, nkeyAuthenticator, wsconnect } = require("@nats-io/transport-node");
const { WebSocket } = require("ws");

function open({ url, user, password, token, seed, ca, cert, key, first }) {
  const options = { servers: url, user, pass: password, token, reconnect: false };
  if (seed) options.authenticator = nkeyAuthenticator(Buffer.from(seed));
  const [authority, certificate, privateKey] = [ca, cert, key].map((file) => file && readFileSync(file, "utf8"));
  const tls = { ca: authority, cert: certificate, key: privateKey };
  if (url.startsWith("ws")) {
    /** @returns {Promise<any>} since `ws` lacks a method of the browser's class that nats.js never calls */
    const wsFactory = async () => ({ socket: new WebSocket(url, tls), encrypted: url.startsWith("wss") });
    return wsconnect({ ...options, wsFactory });
  }
  return connect(ca ? { ...options, tls: { ...tls, handshakeFirst: first } } : options);
}

async function getsThrough(attempt) {
  const client = await open(attempt).catch((error) => console.error(error.message));
  if (!client) return false;
  const messages = client.subscribe("echo")[Symbol.asyncIterator]();
  const payload = "x".repeat(300_000);
  client.publish("echo", payload);
  assert((await messages.next()).value.string() === payload);
  await client.close();
  return true;
}

async function main() {
  const outcomes = [];
  for (const attempt of JSON.parse(readFileSync(0, "utf8"))) outcomes.push(await getsThrough(attempt));
  console.log(JSON.stringify(outcomes));
}

main();
