"""`dask worker` as a program that cannot outlive its parent, even one that is killed."""

from distributed.cli.dask_worker import main

from tercet.sweeps.lifetime import end_with_parent

if __name__ == "__main__":
    end_with_parent()
    main()
