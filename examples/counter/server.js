// Counts its visits in Redis.
import { createServer } from "node:http";
import { createClient } from "@redis/client";

// Redis may still be starting. The client keeps trying.
const redis = await createClient()
  .on("error", (error) => console.error(`redis: ${error.code ?? error.message}`))
  .connect();

createServer(async (request, response) => {
  response.end(request.url === "/healthz" ? await redis.ping() : `visit ${await redis.incr("visits")}\n`);
}).listen(3000, "127.0.0.1");
