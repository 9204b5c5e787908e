// Counts its visits in Redis.
import { createServer } from "node:http";
import { createClient } from "@redis/client";

// Redis may still be starting. The client keeps trying.
const redis = await createClient()
  .on("error", (error) => console.error(`redis: ${error.code ?? error.message}`))
  .connect();

createServer((request, response) => {
  const answer = request.url === "/healthz" ? redis.ping() : redis.incr("visits").then((count) => `visit ${count}\n`);
  answer.then(
    (text) => response.end(text),
    () => response.writeHead(503).end(),
  );
}).listen(3000, "127.0.0.1");
