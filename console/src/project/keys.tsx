import type { ApiKey, Scope } from "@berth/sdk";
import { KeyIcon, PlusIcon } from "@primer/octicons-react";
import { berth } from "../api/client.ts";
import { EVERY, useCan, useIdentity, useLive } from "../api/queries.ts";
import { Button } from "../ui/button.tsx";
import { type Answers, confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Field, Select } from "../ui/fields.tsx";
import { Card, Page } from "../ui/page.tsx";
import { ShownOnce } from "../ui/shown-once.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Ago, Line, Tag, Tags } from "../ui/text.tsx";

const SCOPES: Record<Scope, string> = {
  read: "Read: it looks",
  operate: "Operate: it also changes and runs things",
  admin: "Admin: it also manages keys",
};

function NewKey() {
  async function submit({ text }: Answers) {
    const { key } = await berth.keys.create({ name: text("name"), scope: text("scope") as Scope });
    openDialog(<ShownOnce title="Your new key" text={key} />);
  }
  return (
    <FormDialog title="New key" verb="Create" submit={submit}>
      <Field label="Name" name="name" placeholder="ci" help="The timeline names it beside all that it does." required />
      <Select label="Scope" name="scope" options={Object.entries(SCOPES)} first="operate" />
    </FormDialog>
  );
}

function Keys() {
  const me = useIdentity().data;
  const keys = useLive(["keys"], (call) => berth.keys.list(call).toArray(), EVERY.while);
  const revoke = ({ id, name }: ApiKey) =>
    confirm({
      title: `Revoke ${name}?`,
      consequence: `Whatever uses it is refused from now on.${id === me?.keyId ? " That signs you out." : ""}`,
      verb: "Revoke",
      run: () => berth.keys.delete(id),
    });
  const columns: Column<ApiKey>[] = [
    {
      title: "Name",
      cell: ({ id, name }) => (
        <span className="row strong">
          <Line text={name} /> {id === me?.keyId && <Tag tone="accent">this session</Tag>}
        </span>
      ),
    },
    { title: "Scope", cell: ({ scope, operator }) => <Tags texts={operator ? [scope, "operator"] : [scope]} /> },
    { title: "Starts with", minor: true, cell: ({ prefix }) => <Line mono text={`${prefix}…`} /> },
    { title: "Created", width: 90, right: true, cell: ({ createdAt }) => <Ago time={createdAt} /> },
    {
      title: "",
      width: 100,
      right: true,
      cell: (key) =>
        (me?.operator || !key.operator) && (
          <Button look="quiet" label={`Revoke ${key.name}`} run={() => revoke(key)}>
            Revoke
          </Button>
        ),
    },
  ];
  const empty = <p className="note">This project has no keys. Make one for each program or person.</p>;
  return (
    <Loaded query={keys}>{(rows) => <Table rows={rows} columns={columns} id={({ id }) => id} empty={empty} />}</Loaded>
  );
}

export function KeysPage() {
  const add = (
    <Button look="primary" icon={PlusIcon} needs="admin" run={() => openDialog(<NewKey />)}>
      New key
    </Button>
  );
  return (
    <Page title="Keys" about="Who may use this project, and for what." actions={add}>
      <Card>
        {useCan("admin") ? (
          <Keys />
        ) : (
          <Empty icon={KeyIcon} title="Only an admin sees the keys">
            Sign in with a key of the admin scope.
          </Empty>
        )}
      </Card>
    </Page>
  );
}
