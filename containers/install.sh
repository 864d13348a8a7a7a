#!/usr/bin/env bash
# Installs gpubn with MPI on a bare Debian or Ubuntu, as root. The images' %post sections call this.
#
#   install.sh SOURCE_FOLDER cpu|cuda12|cuda13 openmpi|mpich
#
# The host's launcher starts the ranks, so choose the MPI family that the host has.
set -euo pipefail
[ $# -eq 3 ] || { sed -n '4s/^# */usage: /p' "$0" >&2; exit 2; }
source_folder=$1
case $2 in
  cpu) extras=mpi ;;
  cuda12 | cuda13) extras=mpi,$2 ;;
  *) echo "The device must be cpu, cuda12 or cuda13; got '$2'." >&2; exit 2 ;;
esac
case $3 in
  openmpi | mpich) mpi_package=${3/openmpi/openmpi-bin} ;;
  *) echo "The MPI family must be openmpi or mpich; got '$3'." >&2; exit 2 ;;
esac

export DEBIAN_FRONTEND=noninteractive
apt-get update -qq
apt-get install -y -qq --no-install-recommends ca-certificates python3 python3-venv "$mpi_package"
rm -rf /var/lib/apt/lists/*

python3 -m venv /opt/gpubn
/opt/gpubn/bin/pip install --quiet --no-cache-dir "$source_folder[$extras]"
# mpi4py looks for libmpi.so.12, the name that MPICH's relatives share; Debian calls it libmpich.so.12.
if [ "$3" = mpich ]; then
  library=$(ldconfig -p | awk '$1 == "libmpich.so.12" { print $NF }')
  ln -sf "$library" "$(dirname "$library")/libmpi.so.12"
fi
ln -sf /opt/gpubn/bin/gpubn /usr/local/bin/gpubn
/opt/gpubn/bin/python -c 'import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.get_vendor())'
gpubn --version
