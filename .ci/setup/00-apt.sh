# apt_install PACKAGE...: installs what is missing, and lets no package start a service.
apt_install() {
  dpkg -s "$@" >/dev/null 2>&1 && return
  local policy=/usr/sbin/policy-rc.d ours=
  if [ ! -e "$policy" ]; then
    printf '#!/bin/sh\nexit 101\n' >"$policy" && chmod +x "$policy" && ours=yes
  fi
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@" >/dev/null
  [ -z "$ours" ] || rm "$policy"
}

apt_install eatmydata hdf5-tools
