import type { Secret } from "@berth/sdk";
import { LockIcon, PlusIcon, SyncIcon, TrashIcon } from "@primer/octicons-react";
import { BerthError, berth } from "../api/client.ts";
import { useCan, useSecrets } from "../api/queries.ts";
import { count } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { type Answers, confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Field } from "../ui/fields.tsx";
import { Menu } from "../ui/menu.tsx";
import { Card, Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Ago, Line, Tags } from "../ui/text.tsx";

function SetSecret({ old }: { old?: Secret }) {
  const taken = useSecrets().data?.map(({ name }) => name);
  async function submit({ text, all, list }: Answers) {
    const name = old?.name ?? text("name") ?? "";
    if (!old && taken?.includes(name)) {
      const hint = "choose another name, or rotate that one";
      throw new BerthError("already_exists", `there is already a secret named ${name}`, { hint });
    }
    await berth.secrets.set(name, { value: all("value")[0] ?? "", hosts: list("hosts") });
  }
  return (
    <FormDialog title={old ? `Rotate ${old.name}` : "New secret"} verb={old ? "Rotate" : "Store"} submit={submit}>
      {!old && <Field label="Name" name="name" placeholder="API_TOKEN" required />}
      <Field
        label="Value"
        name="value"
        type="password"
        autoComplete="new-password"
        help="It is never shown again."
        required
      />
      <Field
        label="Hosts"
        name="hosts"
        defaultValue={old?.hosts.join(", ")}
        placeholder="api.example.com"
        help="The value is put into requests to these alone. Commas go between them."
        required
      />
    </FormDialog>
  );
}

function actionsOn(secret: Secret) {
  const remove = () =>
    confirm({
      title: `Delete ${secret.name}?`,
      consequence: `Its value is gone for good, and it stops working in ${count(secret.machines.length, "machine")}.`,
      verb: "Delete",
      run: () => berth.secrets.delete(secret.name),
    });
  return [
    { label: "Rotate", icon: SyncIcon, run: () => openDialog(<SetSecret old={secret} />) },
    { label: "Delete", icon: TrashIcon, danger: true, run: remove },
  ];
}

export function SecretsPage() {
  const canOperate = useCan("operate");
  const columns: Column<Secret>[] = [
    {
      title: "Name",
      cell: ({ name, problem }) => (
        <div className="two-lines">
          <Line mono text={name} />
          {problem && <span className="bad small whole">{problem}</span>}
        </div>
      ),
    },
    { title: "Sent to", cell: ({ hosts }) => <Tags texts={hosts} /> },
    { title: "Granted to", minor: true, cell: ({ machines }) => <Line text={machines.join(", ") || "No machine"} /> },
    { title: "Updated", width: 90, right: true, cell: ({ updatedAt }) => <Ago time={updatedAt} /> },
    {
      title: "",
      width: 52,
      right: true,
      cell: (secret) => canOperate && <Menu label={`Actions on ${secret.name}`} actions={actionsOn(secret)} />,
    },
  ];
  const add = (
    <Button look="primary" icon={PlusIcon} needs="operate" run={() => openDialog(<SetSecret />)}>
      New secret
    </Button>
  );
  const empty = (
    <Empty icon={LockIcon} title="No secrets yet" command="berth secret set API_TOKEN --host api.example.com">
      Store one, and grant it in a machine's Network tab.
    </Empty>
  );
  return (
    <Page title="Secrets" about="Credentials that machines may use and can never read." actions={add}>
      <Card>
        <Loaded query={useSecrets()}>
          {(rows) => <Table rows={rows} columns={columns} id={({ id }) => id} empty={empty} />}
        </Loaded>
      </Card>
    </Page>
  );
}
