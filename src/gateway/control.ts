import type { Server, Socket } from "node:net";
import { type Call, GATEWAY_PROTOCOL, type GatewayMessage, readMessages } from "../contract/network/control.ts";
import { type CompiledPolicy, compilePolicy } from "../contract/network/decide.ts";
import { deliver, UNATTENDED_MS } from "./effects/courier.ts";
import { createLedgerLine } from "./effects/ledger-line.ts";
import { closeFollows } from "./faults.ts";
import { createFence } from "./fence.ts";
import type { TakeSockets } from "./handover.ts";
import { listenFor } from "./listen.ts";
import { createMachine, type Machine } from "./machine.ts";
import { createOutside, type Outside } from "./outside.ts";
import type { StandIns } from "./stand-ins.ts";

/** Less than the server waits for any call. */
const NOTIFY_MS = 10_000;

/** Does what the server says, and reports decisions to it. Machines carry on while no server is connected. */
export function serveControl(options: { listener: Server; takeSockets: TakeSockets; standIns: StandIns }): void {
  const { listener, takeSockets, standIns } = options;
  const machines = new Map<string, { machine: Machine; stopListening: () => Promise<void> }>();
  const ledger = createLedgerLine();
  const fence = createFence();
  let outside: Outside | undefined;
  let server: Socket | undefined;

  const send = (socket: Socket | undefined, message: GatewayMessage) =>
    socket?.writable && socket.write(`${JSON.stringify(message)}\n`);

  function report(machine: Machine): void {
    const events = machine.decisions.drain();
    if (events.length > 0) send(server, { type: "events", events });
  }

  function configured(): Outside {
    if (!outside) throw new Error("the gateway is not configured");
    return outside;
  }

  const newMachine = (id: string, policy: CompiledPolicy) =>
    createMachine({ id, policy, standIns, outside: configured, ledger, fence });

  /** The machine need not be running, and may stop meanwhile, so a stand-in for it does the sending. */
  async function deliverHeld({ machineId, attempt, request, ...rest }: Call & { call: "deliver" }): Promise<void> {
    const sender = newMachine(machineId, compilePolicy(rest.policy, rest.presets));
    const outcome = await deliver(sender, request, UNATTENDED_MS);
    report(sender);
    await ledger.report({ call: "end", machineId, attempt, outcome, told: false });
  }

  async function detach(machineId: string): Promise<void> {
    const known = machines.get(machineId);
    if (!known) return;
    machines.delete(machineId);
    report(known.machine);
    known.machine.close();
    await known.stopListening();
  }

  async function perform(call: Call): Promise<unknown> {
    switch (call.call) {
      case "lease":
        return fence.openUntil(call.until);
      case "configure":
        fence.openUntil(call.settings.leaseUntil);
        outside = await createOutside(call.settings);
        for (const { machine } of machines.values()) machine.enforce(machine.policy);
        return undefined;
      case "setPolicy": {
        const { machineId } = call;
        const policy = compilePolicy(call.policy, call.presets);
        if (call.sockets) {
          const machine = newMachine(machineId, policy);
          const stopListening = listenFor(machine, takeSockets(machineId));
          await detach(machineId);
          machines.set(machineId, { machine, stopListening });
        }
        machines.get(machineId)?.machine.enforce(policy);
        return machines.has(machineId);
      }
      case "detach":
        return detach(call.machineId);
      case "traffic":
        return Array.from(machines, ([id, { machine }]) => [id, machine.traffic()]);
      case "ledger":
        return ledger.onAnswer(call.to, call.answer);
      case "deliver":
        ledger.open.add(call.attempt);
        return void deliverHeld(call).finally(() => ledger.open.delete(call.attempt));
      case "notify":
        return deliver(newMachine("", compilePolicy(call.policy)), call.request, NOTIFY_MS);
      case "attempts":
        return [...ledger.open];
      case "report":
        for (const { machine } of machines.values()) report(machine);
        return undefined;
      default:
        throw new Error("this gateway is older than the server and lacks that call");
    }
  }

  listener.on("connection", (socket) => {
    server?.destroy();
    server = socket.on("error", closeFollows);
    send(socket, { type: "hello", protocol: GATEWAY_PROTOCOL });
    ledger.connect((id, call) => send(socket, { type: "ledger", id, call }));
    socket.once("close", () => server === socket && ledger.connect(undefined));
    // Only root can reach this socket, so its messages are taken at their word.
    readMessages(socket, (message) => {
      const { id, ...call } = message as Call & { id: number };
      perform(call).then(
        (result) => send(socket, { type: "result", id, result }),
        (error: Error) => send(socket, { type: "result", id, error: error.message.slice(0, 1000) }),
      );
    });
  });
}
