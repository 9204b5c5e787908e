import type { Effect } from "@berth/sdk";
import { CheckIcon } from "@primer/octicons-react";
import { useEffect, useState } from "react";
import { berth } from "../api/client.ts";
import { count } from "../format.ts";
import { confirmKeep } from "../machines/actions.tsx";
import { Button } from "../ui/button.tsx";
import { confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Field } from "../ui/fields.tsx";
import { Fold } from "../ui/fold.tsx";
import { MachineLink } from "../ui/links.tsx";
import { Ago, Block, Line, Tag } from "../ui/text.tsx";
import { complain, tell } from "../ui/toasts.tsx";

const WHY_HELD: Record<NonNullable<Effect["hold"]>, string> = {
  ask: "A rule asks for approval.",
  unknown: "An earlier try may have arrived. Check that before you send it again.",
  restored: "The ledger was restored from a back-up, so this may have been sent already.",
  speculative: "It comes from a speculative fork, and is sent if that is kept.",
  overwritten: "A replay left the upstream with another value.",
};

/** As the server gives it. Parsing the body to lay it out could hide a repeated key, or round a number. */
export function Request({ effect: { request, method } }: { effect: Effect }) {
  if (!request) return <p className="note">Its request has been erased, or the vault is locked.</p>;
  const { url, headers, body, truncated } = request;
  const head = [`${method} ${url}`, ...headers.map(({ name, value }) => `${name}: ${value}`)].join("\n");
  return (
    <>
      {body !== "" && <Block text={body} />}
      {truncated && <p className="note warn">Only its start is shown. All of it is sent.</p>}
      <Fold
        line={<span className="muted small aside">Address and {count(headers.length, "header")}</span>}
        open={body === ""}
      >
        <Block text={head} />
      </Fold>
    </>
  );
}

async function approve(effect: Effect, always: boolean): Promise<void> {
  const { state, status, reason } = await berth.effects.approve(effect, { always });
  if (state === "sent") tell(`Sent, and answered with ${status}`);
  else complain(new Error(`It was approved, and is now ${state}: ${reason ?? status}`));
}

function Decide({ effect }: { effect: Effect }) {
  const { method, target, machineId, machineName } = effect;
  const reject = (
    <FormDialog
      title="Reject this write?"
      verb="Reject"
      danger
      submit={({ text }) => berth.effects.reject(effect, { reason: text("reason") })}
    >
      <Field label="Reason" name="reason" maxLength={500} help="It is never sent, and the machine is told this." />
    </FormDialog>
  );
  const always = () =>
    confirm({
      title: "Approve this and all like it?",
      consequence: `${machineName} may then send ${method} ${target} without asking, each write once.`,
      verb: "Always approve",
      run: () => approve(effect, true),
    });
  const keep = () => confirmKeep({ name: machineName, keep: (options) => berth.machines.ref(machineId).keep(options) });
  return (
    <div className="row">
      <Button needs="operate" run={() => openDialog(reject)}>
        Reject
      </Button>
      {effect.hold === "ask" && (
        <Button needs="operate" run={always}>
          Always…
        </Button>
      )}
      {effect.hold === "speculative" ? (
        <Button look="primary" needs="operate" run={keep}>
          Keep this fork
        </Button>
      ) : (
        <Button look="primary" icon={CheckIcon} needs="operate" run={() => approve(effect, false)}>
          Approve
        </Button>
      )}
    </div>
  );
}

/** When the one above is decided, this one moves up, and must not take the second half of a double click. */
function useHasSettled(place: number): boolean {
  const [settledAt, settle] = useState(place);
  useEffect(() => {
    const timer = setTimeout(() => settle(place), 600);
    return () => clearTimeout(timer);
  }, [place]);
  return settledAt === place;
}

export function HeldEffect({ effect, place }: { effect: Effect; place: number }) {
  const style = useHasSettled(place) ? undefined : ({ pointerEvents: "none" } as const);
  const { method, target, request, machineId, machineName, hold } = effect;
  return (
    <article className="card held" style={style} aria-label={`${method} ${target}`}>
      <header>
        <div className="two-lines">
          <h2 className="row top whole">
            <Tag tone="warn">{method}</Tag> <Line mono text={request?.url ?? target} />
          </h2>
          <p className="muted row wrap tight">
            <MachineLink id={machineId} name={machineName} /> · <Ago time={effect.createdAt} /> ·{" "}
            {hold && WHY_HELD[hold]}
          </p>
        </div>
        <Decide effect={effect} />
      </header>
      <Request effect={effect} />
    </article>
  );
}
