import type { Command } from "@berth/sdk";
import { PlusIcon, TerminalIcon, XIcon } from "@primer/octicons-react";
import { useEffect, useEffectEvent, useRef, useState } from "react";
import { berth } from "../api/client.ts";
import { useCan, useLive } from "../api/queries.ts";
import { clock } from "../format.ts";
import { useMachine } from "../machines/current.ts";
import { lineOf } from "../machines/overview.tsx";
import { Button } from "../ui/button.tsx";
import { confirm } from "../ui/dialog.tsx";
import { Problem } from "../ui/problem.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Line } from "../ui/text.tsx";
import { attach } from "./attach.ts";

/** The terminals that were started from this page, and the one that was last shown for each machine. */
const own = new Set<string>();
const lastShown = new Map<string, Command>();

function Screen({ id }: { id: string }) {
  const machine = useMachine();
  const mayType = useCan("operate");
  const element = useRef<HTMLDivElement>(null);
  const [end, setEnd] = useState<{ text?: string; error?: unknown }>();
  const [attempt, setAttempt] = useState(0);
  const isAwake = useEffectEvent(() => machine.state === "running");

  useEffect(() => {
    const left = new AbortController();
    const { signal } = left;
    const onError = (error: unknown) => (signal.aborted ? undefined : setEnd({ error }));
    async function show() {
      const command = await berth.commands.get(id, { signal });
      if (!element.current) return;
      await attach({ element: element.current, command, mayType, isOwn: own.has(id), isAwake, onError, signal });
      setEnd({ text: command.reason ?? `exit code ${command.exitCode}` });
    }
    setEnd(undefined);
    show().catch(onError);
    return () => left.abort();
  }, [id, mayType, attempt]);

  return (
    <>
      <div className="terminal-screen takes-keys" ref={element} />
      <footer>
        {end?.error ? (
          <>
            <Problem error={end.error} />
            <Button run={() => setAttempt(attempt + 1)}>Reconnect</Button>
          </>
        ) : (
          <span>
            {end
              ? `This terminal has ended: ${end.text}.`
              : !mayType
                ? "You are watching. This key cannot type."
                : machine.state === "running"
                  ? "It runs on when you leave. Shift Esc moves the focus out."
                  : `The machine is ${machine.state}. Typing wakes it.`}
          </span>
        )}
      </footer>
    </>
  );
}

function Terminals({ running }: { running: Command[] }) {
  const machine = useMachine();
  const [chosen, choose] = useState(lastShown.get(machine.id));
  const shown = chosen ?? running.at(-1);
  // Once shown, it stays after its end, so that its last words can be read.
  if (shown && !chosen) choose(shown);
  const isRunning = running.some(({ id }) => id === shown?.id);
  useEffect(() => {
    if (shown && isRunning) lastShown.set(machine.id, shown);
    else lastShown.delete(machine.id);
  }, [machine.id, shown, isRunning]);

  async function start() {
    const command = await machine.commands.start(null, { tty: true, why: "a terminal in the console" });
    own.add(command.id);
    choose(command);
  }
  const add = (look: "primary" | "quiet") => (
    <Button look={look} icon={PlusIcon} needs="operate" run={start}>
      New terminal
    </Button>
  );
  if (!shown) {
    return (
      <Empty
        icon={TerminalIcon}
        title="No terminal is open"
        action={add("primary")}
        command={`berth shell ${machine.name}`}
      >
        {machine.state === "running"
          ? "Terminals that agents or other people start show here too."
          : `This machine is ${machine.state}. A new terminal starts it.`}
      </Empty>
    );
  }
  const end = () =>
    confirm({
      title: "End this terminal?",
      consequence: "Every process that was started in it is killed.",
      verb: "End it",
      run: () => shown.kill(),
    });
  return (
    <section className="card stage">
      <header>
        <div className="row tight sessions">
          {(isRunning ? running : [...running, shown]).map((command) => (
            <button
              key={command.id}
              type="button"
              aria-pressed={command.id === shown.id}
              onClick={() => choose(command)}
            >
              <TerminalIcon size={14} /> <Line text={lineOf(command)} />
              <span className="muted small">{clock(command.startedAt, "short")}</span>
            </button>
          ))}
          {add("quiet")}
        </div>
        {isRunning && <Button look="quiet" icon={XIcon} needs="operate" label="End this terminal" run={end} />}
      </header>
      <Screen key={shown.id} id={shown.id} />
    </section>
  );
}

export function TerminalTab() {
  const machine = useMachine();
  const terminals = useLive(["terminals", machine.id], async (call) => {
    const running = await machine.commands.list({ state: "running", ...call }).toArray();
    return running.filter(({ tty }) => tty).reverse();
  });
  return <Loaded query={terminals}>{(running) => <Terminals running={running} />}</Loaded>;
}
