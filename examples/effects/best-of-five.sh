#!/bin/sh
# Five forks each try a fix, push it and open a pull request. Only the fork whose fix works is heard from.
#
#   berth secret set GIT_TOKEN --host git.example.test
#   REPO=https://git.example.test/scratch.git PULLS=https://git.example.test/api/pulls ./best-of-five.sh
#
# It pushes the branch `fix` to REPO, which should be a scratch repository, and leaves the machines `base` and `fix-4`.
set -eu
api=$(echo "$PULLS" | cut -d/ -f3)

berth create base --secret GIT_TOKEN --allow "$api" -e REPO -e PULLS
berth exec base -- sh -ec '
  git config --global user.name agent; git config --global user.email agent@example.test
  git clone -q "$REPO" work'

# Where an agent would work. Each fork has another idea.
attempt='
  echo $((38 + ${HOSTNAME#fix-})) > answer
  git add answer; git commit -qm "Fix the answer"
  git push origin HEAD:fix 2>&1'
open_pull_request='curl -sS -H "Authorization: Bearer $GIT_TOKEN" --json "{\"head\":\"fix\",\"title\":\"From $HOSTNAME\"}" "$PULLS"'

for fork in $(berth fork base fix --count 5 --speculative); do
  if berth exec "$fork" --cwd /root/work -- bash -c "$attempt; $open_pull_request; grep -qx 42 answer"; then winner=$fork; fi
done

# Nothing has left yet. Now the winner's push and its pull request do, in that order.
berth keep "$winner" --rm-siblings

# The same request again gets the answer that the API gave, and opens nothing.
echo "pull request: $(berth exec "$winner" -- bash -c "$open_pull_request")"
