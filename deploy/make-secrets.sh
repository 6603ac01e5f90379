#!/bin/sh
# Write the random passwords and tokens that docker-compose.yml needs. Existing ones are kept.
set -eu
folder=${1:-$(dirname "$0")/secrets}

# The folder keeps other users of this machine out. The files in it must be readable by all, because
# Compose mounts each as it is, into containers that run as various users.
mkdir -p "$folder"
chmod 700 "$folder"
umask 022
cd "$folder"

random() { od -An -N24 -tx1 /dev/urandom | tr -d ' \n'; }

for name in somwatch_read_token somwatch_operate_token somwatch_admin_token grafana_admin_password; do
    [ -s $name ] || random >$name
done
[ -s redis_auth ] || echo "requirepass $(random)" >redis_auth
printf 'redis://default:%s@redis:6379' "$(cut -d' ' -f2 redis_auth)" >somwatch_redis_url
echo "Passwords and tokens are in $folder"
