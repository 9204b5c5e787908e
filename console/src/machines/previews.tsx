import type { Machine, Preview } from "@berth/sdk";
import { LinkExternalIcon } from "@primer/octicons-react";
import { useLive } from "../api/queries.ts";
import { count } from "../format.ts";
import { Button } from "../ui/button.tsx";
import { type Answers, confirm, FormDialog, openDialog } from "../ui/dialog.tsx";
import { Field, Select } from "../ui/fields.tsx";
import { Card } from "../ui/page.tsx";
import { ShownOnce } from "../ui/shown-once.tsx";
import { Loaded } from "../ui/states.tsx";
import { type Column, Table } from "../ui/table.tsx";
import { Line, Tag } from "../ui/text.tsx";
import { useMachine } from "./current.ts";

/** A link under .localhost names the server's own port. Through an SSH tunnel, this browser knows it by another. */
function fromHere(link: string): string {
  const url = new URL(link);
  if (!/^https?:$/.test(url.protocol)) throw new Error("the server answered with a link that is not a web address");
  const own = document.querySelector<HTMLMetaElement>("meta[name=berth-port]")?.content;
  const isLoopback = ["127.0.0.1", "localhost"].includes(location.hostname);
  if (isLoopback && url.hostname.endsWith(".localhost") && (url.port || "80") === own) url.port = location.port;
  return url.href;
}

/** In a tab of its own, which has no way back to this one. A preview is never framed. */
export function OpenPreview({ port }: { port: number }) {
  const machine = useMachine();
  const run = async () => void open(fromHere(await machine.url(port)), "_blank", "noopener,noreferrer");
  return (
    <Button icon={LinkExternalIcon} needs="operate" label={`Open port ${port}`} run={run}>
      Open
    </Button>
  );
}

const AUDIENCES = {
  private: "Me, for a day",
  "1h": "Whoever has the link, for an hour",
  "7d": "Whoever has the link, for a week",
  public: "Anybody, until it is revoked",
};

function NewLink({ machine }: { machine: Machine }) {
  async function submit({ text }: Answers) {
    const audience = text("audience");
    const settings = audience === "public" ? { public: true } : audience === "private" ? {} : { expires: audience };
    const url = await machine.url(Number(text("port")), settings);
    openDialog(<ShownOnce title="Your link" text={fromHere(url)} />);
  }
  return (
    <FormDialog title="Link to a port" verb="Make link" submit={submit}>
      <Field label="Port" name="port" type="number" min={1} max={65_535} placeholder="3000" required />
      <Select label="Who gets in" name="audience" options={Object.entries(AUDIENCES)} />
    </FormDialog>
  );
}

export function Previews() {
  const machine = useMachine();
  const previews = useLive(["previews", machine.id], (call) => machine.previews.list(call));
  const revoke = (port: number) =>
    confirm({
      title: `Revoke port ${port}?`,
      consequence: "All its links stop working, and their open connections end.",
      verb: "Revoke",
      run: () => machine.previews.revoke(port),
    });
  const columns: Column<Preview>[] = [
    { title: "Port", width: 80, cell: ({ port }) => <span className="mono">{port}</span> },
    { title: "Address", cell: ({ url }) => <Line mono text={fromHere(url)} /> },
    {
      title: "Access",
      width: 280,
      cell: (preview) => (
        <span className="row tight">
          {preview.public && <Tag tone="warn">public</Tag>}
          {preview.shareLinks > 0 && <Tag tone="accent">{count(preview.shareLinks, "share link")}</Tag>}
          {preview.privateLinks > 0 && <Tag>{count(preview.privateLinks, "private link")}</Tag>}
        </span>
      ),
    },
    {
      title: "",
      width: 180,
      cell: ({ port }) => (
        <span className="row end">
          <OpenPreview port={port} />
          <Button look="quiet" needs="operate" run={() => revoke(port)}>
            Revoke
          </Button>
        </span>
      ),
    },
  ];
  const add = (
    <Button needs="operate" run={() => openDialog(<NewLink machine={machine} />)}>
      New link
    </Button>
  );
  const empty = <p className="note">No port has a link. Each is private until you make one.</p>;
  return (
    <Card title="Previews" actions={add}>
      <Loaded query={previews}>
        {(rows) => <Table rows={rows} columns={columns} id={({ url }) => url} empty={empty} />}
      </Loaded>
    </Card>
  );
}
