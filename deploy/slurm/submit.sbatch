#!/bin/sh
# sbatch deploy/slurm/submit.sbatch deploy/nightly.toml [more options for dimbal submit]
# This job holds the driver and the scheduler. dask-jobqueue submits the workers as jobs of their own.
#SBATCH --job-name=dimbal
#SBATCH --cpus-per-task=1
#SBATCH --mem=2G
#SBATCH --time=06:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:TERM@60

# `security` makes a certificate for this run alone, so that the machine's other users cannot connect.
exec dimbal submit \
    --set cluster.class=dask_jobqueue.SLURMCluster \
    --set cluster.workers=2 \
    --set cluster.wait=2h \
    --set cluster.options.cores=4 \
    --set cluster.options.processes=1 \
    --set cluster.options.memory=8GB \
    --set 'cluster.options.walltime="06:00:00"' \
    --set cluster.options.security=true \
    --set cluster.options.shared_temp_directory="$PWD" \
    --set cluster.options.scheduler_options.dashboard_address=127.0.0.1:0 \
    --set 'cluster.options.worker_extra_args=["--dashboard-address", "127.0.0.1:0"]' \
    "$@"
