import type { Machine, Service } from "@berth/sdk";
import { BroadcastIcon, PlusIcon, SyncIcon, TrashIcon, XIcon } from "@primer/octicons-react";
import { useState } from "react";
import { useCan, useLive, useOnce } from "../api/queries.ts";
import { Button } from "../ui/button.tsx";
import { type Answers, confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Field } from "../ui/fields.tsx";
import { Menu } from "../ui/menu.tsx";
import { Output, readTail } from "../ui/output.tsx";
import { Card } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Line, State } from "../ui/text.tsx";
import { useMachine } from "./current.ts";
import { OpenPreview, Previews } from "./previews.tsx";
import { WhenRunning } from "./when-running.tsx";

function AddService({ machine }: { machine: Machine }) {
  const submit = ({ text }: Answers) =>
    machine.services.add(text("name") ?? "", text("command") ?? "", {
      cwd: text("cwd"),
      port: Number(text("port")) || undefined,
    });
  return (
    <FormDialog title="Add a service" verb="Add and start" submit={submit}>
      <div className="columns">
        <Field label="Name" name="name" placeholder="web" required />
        <Field label="Port" name="port" type="number" min={1} max={65_535} placeholder="3000" />
      </div>
      <Field label="Command" name="command" placeholder="npm run dev" required />
      <Field label="Directory" name="cwd" placeholder="/root" />
    </FormDialog>
  );
}

function Log({ service, onClose }: { service: string; onClose: () => void }) {
  const machine = useMachine();
  const log = useOnce(["log", machine.id, service], (call) => readTail(machine.services.logs(service, call)));
  const actions = (
    <>
      <Button look="quiet" icon={SyncIcon} label="Read again" run={() => log.refetch()} />
      <Button look="quiet" icon={XIcon} label="Close the log" run={onClose} />
    </>
  );
  return (
    <Card title={`Log of ${service}`} actions={actions}>
      <Loaded query={log}>{(tail) => <Output tail={tail} />}</Loaded>
    </Card>
  );
}

export function ServicesTab() {
  const machine = useMachine();
  const canOperate = useCan("operate");
  const [logOf, showLog] = useState<string>();
  const services = useLive(["services", machine.id], (call) => machine.services.list(call).toArray());
  const remove = (name: string) =>
    confirm({
      title: `Remove ${name}?`,
      consequence: "It is stopped, and no later boot starts it.",
      verb: "Remove",
      run: () => machine.services.remove(name).then(() => showLog(undefined)),
    });
  const actionsOn = (name: string) => [
    { label: "Restart", icon: SyncIcon, run: () => machine.services.restart(name, { wait: 0 }) },
    { label: "Remove", icon: TrashIcon, danger: true, run: () => remove(name) },
  ];
  const columns: Column<Service>[] = [
    { title: "Name", width: 140, cell: ({ name }) => <b className="clip">{name}</b> },
    { title: "State", width: 100, cell: ({ state }) => <State state={state} /> },
    { title: "Command", cell: ({ argv, shell }) => <Line mono text={argv?.join(" ") ?? shell ?? ""} /> },
    { title: "Port", width: 70, right: true, cell: ({ port }) => port },
    { title: "Restarts", width: 80, right: true, minor: true, cell: ({ restarts }) => restarts },
    {
      title: "",
      width: 200,
      cell: ({ name, port }) => (
        <span className="row end">
          {port !== null && <OpenPreview port={port} />}
          <Button label={`Log of ${name}`} run={() => showLog(name)}>
            Log
          </Button>
          {canOperate && <Menu label={`Actions on ${name}`} actions={actionsOn(name)} />}
        </span>
      ),
    },
  ];
  const add = (
    <Button icon={PlusIcon} needs="operate" run={() => openDialog(<AddService machine={machine} />)}>
      Add service
    </Button>
  );
  const empty = (
    <Empty icon={BroadcastIcon} title="No services">
      Add a program, such as a development server, and Berth keeps it running in every boot.
    </Empty>
  );
  return (
    <>
      <Card title="Services" actions={add}>
        <Loaded query={services}>
          {(rows) => <Table rows={rows} columns={columns} id={({ name }) => name} empty={empty} />}
        </Loaded>
      </Card>
      {logOf && (
        <WhenRunning to="read a log">
          <Log service={logOf} onClose={() => showLog(undefined)} />
        </WhenRunning>
      )}
      <Previews />
    </>
  );
}
