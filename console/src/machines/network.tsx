import type { Machine, NetworkMode, NetworkReport, WriteMode } from "@berth/sdk";
import { PlusIcon, XIcon } from "@primer/octicons-react";
import { useCan, useLive, useSecrets } from "../api/queries.ts";
import { Button, perform } from "../ui/button.tsx";
import { type Answers, confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Choice, Field, Select } from "../ui/fields.tsx";
import { Card } from "../ui/page.tsx";
import { Loaded } from "../ui/states.tsx";
import { Line, Tag } from "../ui/text.tsx";
import { useMachine } from "./current.ts";
import { Denials } from "./denials.tsx";

const MODES: Record<NetworkMode, string> = {
  closed: "It reaches nothing, whatever its rules say.",
  allowlist: "It reaches only what a rule allows.",
  open: "It reaches every public address that no rule denies.",
};

const VERDICTS = {
  allow: "Allow",
  ask: "Allow, and hold its writes for approval",
  once: "Allow, and send each write only once",
  deny: "Deny",
};

function AddRule({ machine: { network } }: { machine: Machine }) {
  function submit({ list, text }: Answers) {
    const verdict = text("verdict");
    if (verdict === "deny") return network.deny(list("rules"));
    return network.allow(list("rules"), { writes: verdict === "allow" ? undefined : (verdict as WriteMode) });
  }
  const help = "[METHOD ]HOST[:PORT][/PATH] with * wildcards, or @apt, @npm, @pip, @docker or @github.";
  return (
    <FormDialog title="Add a rule" verb="Add" submit={submit}>
      <Field label="Rule" name="rules" placeholder="GET api.example.com/v1/*" help={help} required />
      <Select label="What it does" name="verdict" options={Object.entries(VERDICTS)} />
    </FormDialog>
  );
}

function Grant({ machine }: { machine: Machine }) {
  const options = (useSecrets().data ?? []).map(({ name }): [string, string] => [name, name]);
  const submit = ({ text }: Answers) => machine.secrets.grant(text("secret") ?? "", { variable: text("variable") });
  return (
    <FormDialog title="Grant a secret" verb="Grant" submit={submit}>
      <p className="muted">The machine gets a placeholder, and may reach the secret's hosts.</p>
      <Select label="Secret" name="secret" options={options} />
      <Field label="Variable" name="variable" placeholder="The secret's name" />
    </FormDialog>
  );
}

function Remove(props: { what: string; consequence: string; run: () => Promise<unknown> }) {
  const ask = () => confirm({ ...props, title: `Remove ${props.what}?`, verb: "Remove" });
  return <Button look="quiet" icon={XIcon} needs="operate" label={`Remove ${props.what}`} run={ask} />;
}

function Rules({ report }: { report: NetworkReport }) {
  const { network } = useMachine();
  const { environment } = report;
  const writes = new Map(report.writeRules.map(({ rule, writes }) => [rule, writes]));
  const rules = [...new Set([...report.deny, ...report.allow, ...writes.keys()])];
  if (rules.length === 0) return <p className="note">No rules yet. Add one, or allow a denial.</p>;
  return (
    <ul className="lines">
      {rules.map((rule) => (
        <li key={rule}>
          {report.deny.includes(rule) ? (
            <Tag tone="bad">deny</Tag>
          ) : (
            report.allow.includes(rule) && <Tag tone="good">allow</Tag>
          )}
          <Line mono text={rule} />
          {writes.get(rule) && <Tag tone="warn">writes: {writes.get(rule)}</Tag>}
          {environment && [...environment.allow, ...environment.deny].includes(rule) ? (
            <span className="muted small">from {environment.name}</span>
          ) : (
            <Remove
              what={rule}
              consequence="This holds at once, also for open connections."
              run={() => network.remove(rule)}
            />
          )}
        </li>
      ))}
    </ul>
  );
}

function Policy({ report }: { report: NetworkReport }) {
  const machine = useMachine();
  const canOperate = useCan("operate");
  const hasSecrets = Boolean(useSecrets().data?.length);
  function setMode(mode: NetworkMode) {
    const run = () => machine.network.setMode(mode);
    if (mode === report.mode) return;
    if (mode !== "open") return void perform(run);
    confirm({
      title: "Open the network?",
      consequence: `${MODES.open} It could send data anywhere.`,
      verb: "Open",
      run,
    });
  }
  const modes = canOperate ? (
    <Choice label="Mode" options={Object.keys(MODES) as NetworkMode[]} value={report.mode} onChange={setMode} />
  ) : (
    <Tag>{report.mode}</Tag>
  );
  const add = (text: string, Form: typeof Grant) => (
    <Button icon={PlusIcon} needs="operate" run={() => openDialog(<Form machine={machine} />)}>
      {text}
    </Button>
  );
  return (
    <div className="stack">
      <Card title="Mode" actions={modes}>
        <p className="note">
          {MODES[report.mode]} {report.writes && `Writes to any host: ${report.writes}.`}
        </p>
      </Card>
      <Card title="Rules" actions={add("Add rule", AddRule)}>
        <Rules report={report} />
      </Card>
      <Card title="Secrets" actions={hasSecrets && add("Grant", Grant)}>
        {report.secrets.length === 0 && <p className="note">None is granted. They are stored under Secrets.</p>}
        <ul className="lines">
          {report.secrets.map(({ name, variable, hosts, problem }) => (
            <li key={variable}>
              <Line mono text={variable} />
              <span className={problem ? "bad clip" : "muted clip"}>
                <Line text={problem ?? hosts.join(", ")} />
              </span>
              <Remove
                what={name}
                consequence="Its placeholder stops working in this machine."
                run={() => machine.secrets.revoke(name)}
              />
            </li>
          ))}
        </ul>
      </Card>
    </div>
  );
}

export function NetworkTab() {
  const machine = useMachine();
  return (
    <Loaded query={useLive(["network", machine.id], (call) => machine.network.show(call))}>
      {(report) => (
        <div className="split wide">
          <Card title="Denied requests">
            <Denials report={report} />
          </Card>
          <Policy report={report} />
        </div>
      )}
    </Loaded>
  );
}
