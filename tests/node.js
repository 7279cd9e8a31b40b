// The other end of node.py: a line of JSON for each request, and for each answer.

import { createInterface } from "node:readline";

function untagged(_, value) {
  if (value?.$number) return Number(value.$number);
  return value?.$bigint ? BigInt(value.$bigint) : value;
}

function tagged(_, value) {
  if (typeof value === "bigint") return { $bigint: String(value) };
  const isOdd = typeof value === "number" && !(Math.abs(value) < 2 ** 53);
  return isOdd ? { $number: String(value) } : value;
}

for await (const line of createInterface({ input: process.stdin })) {
  try {
    const [source, name, calls] = JSON.parse(line, untagged);
    const module = await import(
      `data:text/javascript;base64,${Buffer.from(source).toString("base64")}`
    );
    console.log(JSON.stringify({ results: calls.map((given) => module[name](...given)) }, tagged));
  } catch (error) {
    console.log(JSON.stringify({ error: `${error.name}: ${error.message}` }));
  }
}
