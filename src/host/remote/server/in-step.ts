// A local host starts and stops with its one server. A remote one restarts by itself, and has several that come and go.
// This keeps what it says true in every order of those.
import { BerthError } from "../../../contract/errors.ts";
import { within } from "../../../lib/waiting.ts";
import type { CommandEnd } from "../../interface/commands.ts";
import type { Host } from "../../interface/host.ts";
import type { BootRef } from "../../interface/machines.ts";

/** For the steward to take up a host that has restarted. */
const ADOPTION_MS = 30_000;
const REMEMBERED_ENDS = 10_000;

const keyOf = ({ machineId, generation }: BootRef): string => `${machineId}/${generation}`;

/** Call it before any server can reach `host`. */
export async function keepInStep(host: Host): Promise<Host> {
  const { machines, commands } = host;
  /** Found running. Their specs hold secrets and are not stored, so nothing can be done in them until one is applied. */
  const unadopted = new Map((await machines.list()).map((boot) => [keyOf(boot), Promise.withResolvers<void>()]));
  /** Starts and stops under way, whose server may have died. The next one must not take their half for the whole. */
  const changing = new Map<string, Promise<unknown>>();
  /** The commands that have been started or asked about. One that moves with saved memory has an end in each boot. */
  const known = new Map<string, { boot: string; end?: CommandEnd }>();
  const released = new Set<string>();
  const readers = new Map<string, Set<() => void>>();

  function adopt(boot: BootRef): void {
    unadopted.get(keyOf(boot))?.resolve();
    unadopted.delete(keyOf(boot));
  }

  function adopted<Rest extends unknown[], Result>(call: (boot: BootRef, ...rest: Rest) => Promise<Result>) {
    return async (boot: BootRef, ...rest: Rest): Promise<Result> => {
      const adoption = unadopted.get(keyOf(boot));
      if (adoption) await within(adoption.promise, ADOPTION_MS);
      return call(boot, ...rest);
    };
  }

  function change({ machineId }: BootRef, work: Promise<void>): Promise<void> {
    const over: Promise<unknown> = Promise.allSettled([work]).then(
      () => changing.get(machineId) === over && changing.delete(machineId),
    );
    changing.set(machineId, over);
    return work;
  }

  function note(boot: BootRef, id: string): { end?: CommandEnd } {
    const earlier = known.get(id);
    const command = earlier?.boot === keyOf(boot) ? earlier : { boot: keyOf(boot) };
    known.set(id, command);
    released.delete(id);
    for (const wake of readers.get(id) ?? []) wake();
    return command;
  }

  async function noted(id: string, signal: AbortSignal | undefined): Promise<void> {
    const { promise, resolve } = Promise.withResolvers<void>();
    const waiting = readers.get(id) ?? new Set();
    readers.set(id, waiting.add(resolve));
    await within(promise, ADOPTION_MS, signal);
    waiting.delete(resolve);
    if (waiting.size === 0) readers.delete(id);
  }

  return {
    ...host,
    machines: {
      ...machines,
      async status(machineId) {
        await changing.get(machineId);
        return machines.status(machineId);
      },
      start: (spec, options) => change(spec, machines.start(spec, options)),
      stop: (boot, options) => change(boot, machines.stop(boot, options)).then(() => adopt(boot)),
      apply: (spec) => machines.apply(spec).then(() => adopt(spec)),
      sleep: adopted((boot) => machines.sleep(boot)),
      wake: adopted((boot) => machines.wake(boot)),
      save: adopted((boot, stateId) => machines.save(boot, stateId)),
      seal: adopted((boot, ids) => machines.seal(boot, ids)),
      carryOn: adopted((boot) => machines.carryOn(boot)),
      usage: adopted((boot) => machines.usage(boot)),
      guest: adopted((boot) => machines.guest(boot)),
    },
    commands: {
      ...commands,
      start: adopted(async (boot, spec, options) => {
        // It was held up on its way, and another server has been told in the meantime that it did not run.
        if (known.has(spec.id))
          throw new BerthError("conflict", `command ${spec.id} reached its host too late`, { hint: "run it again" });
        const started = commands.start(boot, spec, options);
        note(boot, spec.id);
        return started.catch((error: unknown) => {
          known.delete(spec.id);
          throw error;
        });
      }),
      async ended(boot, id, options) {
        await unadopted.get(keyOf(boot))?.promise;
        const earlier = known.get(id);
        // Once it is released the machine has forgotten it, and would say that it never ran.
        if (earlier?.end && earlier.boot === keyOf(boot)) return earlier.end;
        const ending = commands.ended(boot, id, options);
        const command = note(boot, id);
        command.end = await ending;
        return command.end;
      },
      release: adopted((boot, id) => {
        if (known.get(id)?.boot === keyOf(boot)) released.add(id);
        for (const oldest of released) {
          if (released.size <= REMEMBERED_ENDS) break;
          released.delete(oldest);
          known.delete(oldest);
        }
        return commands.release(boot, id);
      }),
      input: adopted((boot, id, input, signal) => commands.input(boot, id, input, signal)),
      resize: adopted((boot, id, size) => commands.resize(boot, id, size)),
      signal: adopted((boot, id, signal) => commands.signal(boot, id, signal)),
      hangUp: adopted((boot, id) => commands.hangUp(boot, id)),
      kill: adopted((boot, id) => commands.kill(boot, id)),
      async *read(id, options) {
        // Until somebody waits for its end, no output is collected, and a reader would take it to be over.
        if (options.follow && !known.has(id)) await noted(id, options.signal);
        yield* commands.read(id, options);
      },
    },
  };
}
