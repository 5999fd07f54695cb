# A scheduler and two workers that share one volume. The scheduler's port is not published.
name: dimbal

x-dimbal: &dimbal
  image: dimbal:0.1.0
  pull_policy: never
  init: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  volumes:
    - work:/srv/dimbal
    - ./nightly.toml:/srv/dimbal/nightly.toml:ro
    - ./daily.sh:/srv/dimbal/daily.sh:ro
  environment:
    DASK_SCHEDULER_ADDRESS: tcp://scheduler:8786

services:
  scheduler:
    <<: *dimbal
    build:
      context: ..
      dockerfile: deploy/Dockerfile
    command: [dask, scheduler]
    ports: ["127.0.0.1:8787:8787"]  # the dashboard
    restart: unless-stopped

  worker:
    <<: *dimbal
    command: [dask, worker, --nthreads, "2", --memory-limit, 4GB]
    depends_on: [scheduler]
    scale: 2
    restart: unless-stopped

  dimbal:
    <<: *dimbal
    profiles: [client]
    entrypoint: [dimbal]
    depends_on: [worker]

volumes:
  work:
