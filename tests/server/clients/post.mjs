// Posts standard input to a URL with a length, in chunks, and with a length again.
import { buffer } from "node:stream/consumers";

const whole = await buffer(process.stdin);
const headers = { authorization: "Bearer made-up", "content-type": "application/json" };
for (const body of [whole, new Blob([whole]).stream(), whole]) {
  const response = await fetch(process.argv[2], { method: "POST", headers, body, duplex: "half" });
  await response.text();
  console.log(response.status);
}
