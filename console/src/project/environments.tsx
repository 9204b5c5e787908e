import type { Environment } from "@berth/sdk";
import { PlusIcon, StackIcon, TrashIcon } from "@primer/octicons-react";
import { berth } from "../api/client.ts";
import { useEnvironments } from "../api/queries.ts";
import { count } from "../format.ts";
import { openCreate } from "../machines/create.tsx";
import { Button } from "../ui/button.tsx";
import { confirm } from "../ui/dialog.tsx";
import { Fold } from "../ui/fold.tsx";
import { Card, Facts, Page } from "../ui/page.tsx";
import { Empty, Loaded } from "../ui/states.tsx";
import { Ago, Block, Line, Tags } from "../ui/text.tsx";

function Recipe({ environment }: { environment: Environment }) {
  const { id, name, image, repo, commit, settings, machines, builtAt } = environment;
  const origin = {
    title: `New machine from ${name}`,
    about: "It starts from the last build.",
    settings: { environment: id },
  };
  const remove = () =>
    confirm({
      title: `Delete ${name}?`,
      consequence: "Its cached build goes too. Its machines stay, and keep its rules as their own.",
      verb: "Delete",
      run: () => berth.environments.delete(id),
    });
  const actions = (
    <>
      <Button icon={PlusIcon} needs="operate" run={() => openCreate(origin)}>
        New machine
      </Button>
      <Button look="quiet" icon={TrashIcon} needs="operate" label={`Delete ${name}`} run={remove} />
    </>
  );
  const tags = (value: unknown) => <Tags texts={Array.isArray(value) ? value.map(String) : []} />;
  const facts = {
    Image: image,
    Repository: repo && <Line mono text={commit ? `${repo} at ${commit.slice(0, 10)}` : repo} />,
    "May reach": tags(settings.allow),
    Secrets: tags(settings.secrets),
    "Used by": count(machines, "machine"),
    Built: <Ago time={builtAt} />,
  };
  return (
    <Card title={name} actions={actions}>
      <Facts facts={facts} />
      <Fold line={<span className="muted small aside">All settings</span>}>
        <Block text={JSON.stringify(settings, null, 2)} />
      </Fold>
    </Card>
  );
}

export function EnvironmentsPage() {
  const empty = (
    <Empty icon={StackIcon} title="No environments yet" command="berth env build">
      Describe an image, packages and set-up steps in a berth.yaml, and build it from that directory.
    </Empty>
  );
  return (
    <Page title="Environments" about="Recipes that are built once, so that each machine starts ready to work.">
      <Loaded query={useEnvironments()}>
        {(all) =>
          all.length === 0 ? (
            empty
          ) : (
            <div className="tiles">
              {all.map((environment) => (
                <Recipe key={environment.id} environment={environment} />
              ))}
            </div>
          )
        }
      </Loaded>
    </Page>
  );
}
