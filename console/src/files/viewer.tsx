import type { FileInfo } from "@berth/sdk";
import { DownloadIcon, FileBinaryIcon, PencilIcon, TrashIcon } from "@primer/octicons-react";
import { useBlocker } from "@tanstack/react-router";
import { useState } from "react";
import { BerthError } from "../api/client.ts";
import { useOnce } from "../api/queries.ts";
import { formatSize, printableLines } from "../format.ts";
import { useMachine } from "../machines/current.ts";
import { Button } from "../ui/button.tsx";
import { confirm } from "../ui/dialog.tsx";
import { Card } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Line } from "../ui/text.tsx";
import { download } from "./transfer.ts";

const SHOWN_BYTES = 2 ** 20;
/** Formats that hold pixels and nothing that runs. SVG is shown as the text that it is. */
const PICTURE = /\.(png|jpe?g|gif|webp)$/i;

interface Opened {
  info: FileInfo;
  bytes: Uint8Array;
}

function textOf(bytes: Uint8Array, isWhole: boolean): string | undefined {
  if (bytes.includes(0)) return undefined;
  try {
    return new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(bytes, { stream: !isWhole });
  } catch {
    // It is not UTF-8.
    return undefined;
  }
}

function Source({ text }: { text: string }) {
  const shown = printableLines(text.replaceAll("\r\n", "\n").replace(/\n$/, ""));
  return (
    <div className="source" tabIndex={0} role="region" aria-label="Contents">
      <pre aria-hidden="true">{Array.from(shown.split("\n"), (_, at) => at + 1).join("\n")}</pre>
      <pre>{shown}</pre>
    </div>
  );
}

function File(props: Opened & { onSaved: () => Promise<unknown>; onDeleted: () => Promise<unknown> }) {
  const { info, bytes } = props;
  const { files } = useMachine();
  const [draft, setDraft] = useState<string>();
  const isWhole = bytes.length < SHOWN_BYTES;
  const text = info.type === "file" ? textOf(bytes, isWhole) : undefined;
  const picture = isWhole && PICTURE.exec(info.name)?.[1];

  useBlocker({
    disabled: draft === undefined || draft === text,
    shouldBlockFn: () => !window.confirm("Leave this file, and lose your changes?"),
  });

  async function save(content: string) {
    if ((await files.stat(info.path, { follow: true })).modifiedAt !== info.modifiedAt) {
      const hint = "copy your text, open the file again, and make your change there";
      throw new BerthError("conflict", "this file has changed since you opened it", { hint });
    }
    await files.write(info.path, content);
    await props.onSaved();
    setDraft(undefined);
  }
  const remove = () =>
    confirm({
      title: `Delete ${info.name}?`,
      consequence: "Only a snapshot that holds it can bring it back.",
      verb: "Delete",
      run: () => files.remove(info.path).then(props.onDeleted),
    });

  const actions =
    draft === undefined ? (
      <>
        <span className="muted small">
          {isWhole ? "" : `The first ${formatSize(SHOWN_BYTES)} of `}
          {formatSize(info.size)}
        </span>
        {/* A text box would turn every CR into LF. */}
        {isWhole && text?.includes("\r") === false && (
          <Button look="quiet" icon={PencilIcon} needs="operate" label="Edit" run={() => setDraft(text)} />
        )}
        {info.type === "file" && (
          <Button look="quiet" icon={DownloadIcon} label="Download" run={() => download(files, info)} />
        )}
        <Button look="quiet" icon={TrashIcon} needs="operate" label="Delete file" run={remove} />
      </>
    ) : (
      <>
        <Button run={() => setDraft(undefined)}>Discard</Button>
        <Button look="primary" run={() => save(draft)}>
          Save
        </Button>
      </>
    );

  function body() {
    if (draft !== undefined) {
      const edit = { value: draft, spellCheck: false, autoFocus: true };
      return <textarea aria-label="Contents" {...edit} onChange={({ target }) => setDraft(target.value)} />;
    }
    if (text !== undefined) return text ? <Source text={text} /> : <p className="note">This file is empty.</p>;
    if (picture) return <img alt="" src={`data:image/${picture};base64,${Buffer.from(bytes).toString("base64")}`} />;
    return (
      <Empty icon={FileBinaryIcon} title="This is not text">
        {info.type === "file" ? "Download it to open it." : "It is a device, a pipe or a socket."}
      </Empty>
    );
  }
  return (
    <Card title={<Line mono text={info.name} />} actions={actions}>
      {body()}
    </Card>
  );
}

export function Viewer({ path, onDeleted }: { path: string; onDeleted: () => Promise<unknown> }) {
  const { id, files } = useMachine();
  const opened = useOnce(["file", id, path], async (call): Promise<Opened> => {
    const info = await files.stat(path, { follow: true, ...call });
    const bytes = info.type === "file" ? await files.read(path, { length: SHOWN_BYTES, ...call }) : new Uint8Array();
    return { info: { ...info, path }, bytes };
  });
  return <Loaded query={opened}>{(file) => <File {...file} onSaved={opened.refetch} onDeleted={onDeleted} />}</Loaded>;
}
