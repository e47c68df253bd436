#!/bin/sh
# psrvet followup: refolds the signals in the beam of 'fast.ar'
# The data must start where that fold's did, at MJD 57000.25000000; the spin holds for 600 s.
# Usage: sh 57000.2500_1.sh prepfold|dspsr|psrfold_fil [OPTION...] RAW_FILE...
set -e
here=$(dirname -- "$0")
program=${1:?give prepfold, dspsr or psrfold_fil, and then the raw data}
shift
case $program in
prepfold)
    prepfold -topo -p 0.005123457 -pd 0.000000000e+00 -dm 55 -nosearch -noxwin -o J1700-4000_5.12345ms_57000.2500_1 "$@"
    prepfold -topo -p 0.3123457 -pd 0.000000000e+00 -dm 210 -nosearch -noxwin -o J1700-4000_312.345ms_57000.2500_1 "$@"
    ;;
dspsr)
    dspsr -E "$here"/../J1700-4000_5.12345ms_57000.2500.refold.par -L 9.38 -A -O J1700-4000_5.12345ms_57000.2500_1 "$@"
    dspsr -E "$here"/../J1700-4000_312.345ms_57000.2500.refold.par -L 9.38 -A -O J1700-4000_312.345ms_57000.2500_1 "$@"
    ;;
psrfold_fil)
    psrfold_fil --candfile "$here"/57000.2500_1.cands --pepoch 57000.2534722222 -o 57000.2500_1 "$@"
    ;;
*)
    echo "$0: has no command for $program" >&2
    exit 2
    ;;
esac
