// A stand-in for three makers' model APIs. It asks for one shell command, and when it gets the output, says it back.
import { once } from "node:events";
import { appendFile } from "node:fs/promises";
import type { IncomingMessage, ServerResponse } from "node:http";
import { createServer } from "node:https";
import { text } from "node:stream/consumers";
import type { Names } from "../gateway/world/names.ts";
import { issue } from "../gateway/world/upstreams.ts";

/** In the tests' namespaces these names lead to the stand-in, so the agents run with their own defaults. */
export const HOSTS = {
  ANTHROPIC_API_KEY: "api.anthropic.com",
  OPENAI_API_KEY: "api.openai.com",
  GEMINI_API_KEY: "generativelanguage.googleapis.com",
};
export const COMMAND = "echo made-$((6 * 7)) | tee result.txt";
const OUTPUT = "made-42";
export const ANSWER = "finished-with-42";

/** A call of the tool of this name, or words. */
type Turn = { tool: string } | { say: string };
type Event = { type?: string } & Record<string, unknown>;

function anthropic(turn: Turn): Event[] {
  const usage = { input_tokens: 1, output_tokens: 1 };
  const input = JSON.stringify({ command: COMMAND, description: "Write the result" });
  const [content_block, delta, stop_reason] =
    "tool" in turn
      ? [
          { type: "tool_use", id: "toolu_1", name: turn.tool, input: {} },
          { type: "input_json_delta", partial_json: input },
          "tool_use",
        ]
      : [{ type: "text", text: "" }, { type: "text_delta", text: turn.say }, "end_turn"];
  const id = `msg_${crypto.randomUUID()}`;
  return [
    { type: "message_start", message: { id, type: "message", role: "assistant", model: "m", content: [], usage } },
    { type: "content_block_start", index: 0, content_block },
    { type: "content_block_delta", index: 0, delta },
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
}

function openai(turn: Turn): Event[] {
  const script = `text(await tools.exec_command(${JSON.stringify({ cmd: COMMAND })}))`;
  const item =
    "tool" in turn
      ? { type: "custom_tool_call", call_id: "call_1", namespace: "functions", name: turn.tool, input: script }
      : { type: "message", role: "assistant", id: "msg_1", content: [{ type: "output_text", text: turn.say }] };
  return [
    { type: "response.created", response: { id: "resp_1" } },
    { type: "response.output_item.done", item },
    { type: "response.completed", response: { id: "resp_1" } },
  ];
}

function gemini(turn: Turn): Event[] {
  const part = "tool" in turn ? { functionCall: { name: turn.tool, args: { command: COMMAND } } } : { text: turn.say };
  return [{ candidates: [{ content: { role: "model", parts: [part] }, finishReason: "STOP" }] }];
}

export async function startModel(options: { directory: string; names: Names; key: string }) {
  const address = `${options.names.subnet}.2`;
  const hosts = Object.values(HOSTS);
  await appendFile("/etc/hosts", `${address} ${hosts.join(" ")}\n`);
  const { caFile, key, cert } = await issue(
    options.directory,
    "Model",
    ...hosts.map((host) => host.replace(/^\w+\./, "")),
  );
  const bodies: string[] = [];

  async function answer(request: IncomingMessage, response: ServerResponse) {
    const body = await text(request).catch(() => "");
    const { authorization, "x-api-key": a, "x-goog-api-key": b } = request.headers;
    if (![authorization?.replace("Bearer ", ""), a, b].includes(options.key)) return void response.writeHead(401).end();
    const api = { messages: anthropic, responses: openai, streamGenerateContent: gemini }[
      /(\w+)(\?|$)/.exec(request.url ?? "")?.[1] ?? ""
    ];
    if (!api) return void response.writeHead(404).end();
    bodies.push(body);
    const tool = /"name":"(bash|exec|run_shell_command)"/i.exec(body)?.[1];
    const turn = body.includes(OUTPUT) ? { say: ANSWER } : tool ? { tool } : { say: "A title" };
    response.writeHead(200, { "content-type": "text/event-stream" });
    for (const event of api(turn))
      response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
    response.end();
  }
  const server = createServer({ key, cert }, (request, response) => void answer(request, response)).listen(
    443,
    address,
  );
  await once(server, "listening");
  return { address, caFile, bodies, close: () => server.close().closeAllConnections() };
}
