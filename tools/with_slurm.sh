#!/usr/bin/env bash
# Runs a command beside a one-node Slurm of its own on loopback: tools/with_slurm.sh COMMAND...
# It needs Debian's slurm-wlm and munge; root, since slurmd starts jobs as their users; and a host name that stands for a
# loopback address, since that is where the daemons listen. Otherwise the command runs alone, and tests of Slurm skip.
set -euo pipefail
PATH=$PATH:/usr/sbin
if [ "$(id -u)" -ne 0 ] || ! type slurmctld slurmd munged mungekey > /dev/null 2>&1; then exec "$@"; fi
address=$(getent ahostsv4 "$(uname -n)" | awk 'NR == 1 {print $1}') || true
if [[ $address != 127.* ]]; then exec "$@"; fi

state=$(mktemp -d) daemons=()
# shellcheck disable=SC2329
stop() {
  kill ${daemons[@]+"${daemons[@]}"} 2> /dev/null || true
  wait
  rm -rf "$state"
}
trap stop EXIT
free_port() { python3 -c 'import socket; s = socket.create_server(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

export SLURM_CONF=$state/slurm.conf ASRKIT_TEST_SLURM=1
cat > "$SLURM_CONF" << END
ClusterName=test
SlurmctldHost=localhost($address)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$state/munge.socket
SlurmUser=root
StateSaveLocation=$state
SlurmdSpoolDir=$state/spool
SlurmctldPidFile=$state/slurmctld.pid
SlurmdPidFile=$state/slurmd.pid
MailProg=/bin/true
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0
SlurmdParameters=config_overrides
NodeName=localhost NodeAddr=$address CPUs=4 RealMemory=4000
PartitionName=test Nodes=ALL Default=YES MaxTime=60 State=UP
END
mungekey --create --keyfile "$state/munge.key"
munged --foreground --force --key-file "$state/munge.key" --socket "$state/munge.socket" \
  --pid-file "$state/munged.pid" --seed-file "$state/munged.seed" 2> "$state/munged.log" &
daemons+=($!)
for _ in {1..50}; do [ -S "$state/munge.socket" ] || sleep 0.1; done
slurmctld -D 2> "$state/slurmctld.log" &
daemons+=($!)
slurmd -D -N localhost 2> "$state/slurmd.log" &
daemons+=($!)
for attempt in {1..100}; do
  if [ "$(sinfo --noheader --format %t 2> /dev/null)" = idle ]; then break; fi
  if ((attempt == 100)); then tail "$state"/*.log >&2 && exit 1; fi
  sleep 0.2
done
"$@"
