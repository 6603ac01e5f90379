#!/bin/sh
# Install those of the named programs that are missing, from the system's package manager.
# One that cannot be installed is reported and is no error: the demo has a fallback, and tests skip.

is_present() {
    case $1 in
        redis) command -v redis-server || command -v valkey-server ;;
        alertmanager) command -v prometheus-alertmanager || command -v alertmanager ;;
        chromium-headless)  # only Debian has it as a package of its own
            command -v chromium-headless-shell ||
                { [ "$(package_for "$1")" = chromium ] && { command -v chromium || command -v chromium-browser; }; } ;;
        mosquitto) command -v mosquitto || [ -x /usr/sbin/mosquitto ] ;;  # not on a user's PATH in Debian
        venv) false ;;  # a part of Python, asked for only once it is known to be missing
        *) command -v "$1" ;;
    esac >/dev/null
}

package_for() {
    case $manager:$1 in
        apt-get:redis) echo redis-server ;;
        apt-get:alertmanager) echo prometheus-alertmanager ;;
        apt-get:venv) echo python3-venv ;;
        *:chromium-headless)
            if apt-cache show chromium-headless-shell >/dev/null 2>&1; then echo chromium-headless-shell; else echo chromium; fi ;;
        dnf:redis | pacman:redis) echo valkey ;;
        *) echo "$1" ;;
    esac
}

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Debian starts a server as soon as it is installed (Prometheus on every network interface) and again at
# each boot. We run our own copies, so a policy file holds back the start, and the unit is then disabled.
apt_install() (
    policy=/usr/sbin/policy-rc.d
    if [ ! -e $policy ]; then
        trap 'as_root rm -f $policy' EXIT
        trap 'exit 1' HUP INT TERM
        printf '#!/bin/sh\nexit 101\n' | as_root tee $policy >/dev/null && as_root chmod +x $policy || exit
    fi
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$1" >/dev/null || exit
    if systemctl --quiet is-enabled "$1.service" 2>/dev/null; then
        as_root systemctl --quiet disable "$1.service"
    fi
)

install_package() {
    case $manager in
        apt-get)
            [ -n "$updated" ] || as_root apt-get update -qq
            updated=yes
            apt_install "$1"
            ;;
        dnf) as_root dnf install --quiet --assumeyes "$1" ;;
        pacman) as_root pacman --sync --needed --noconfirm "$1" ;;
        brew) brew install "$1" ;;
    esac
}

manager='' updated=''
for candidate in apt-get dnf pacman brew; do
    if command -v $candidate >/dev/null; then
        manager=$candidate
        break
    fi
done

for program in "$@"; do
    is_present "$program" && continue
    if [ -z "$manager" ]; then
        echo "$program is missing, and no known package manager is here. Going on without it." >&2
        continue
    fi
    package=$(package_for "$program")
    echo "$program is missing: installing $package with $manager. No service will be started."
    install_package "$package" || echo "Could not install $package. Going on without it." >&2
done
