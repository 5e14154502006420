# The API, a worker, Prefect and PostgreSQL. docs/deployment.md says how to set the three secrets.
x-worldbake: &worldbake
  image: worldbake:local # `api` builds it
  pull_policy: never
  init: true
  restart: unless-stopped

# What the services of the `fleet` profile share, in place of a volume.
x-fleet: &fleet
  WORLDBAKE_DATABASE_URL: postgresql://prefect:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/prefect
  WORLDBAKE_STORE: s3://worlds/fleet
  AWS_ENDPOINT_URL: http://store:8333
  AWS_ACCESS_KEY_ID: worldbake
  AWS_SECRET_ACCESS_KEY: ${POSTGRES_PASSWORD:?set it in .env}
  PREFECT_API_URL: http://prefect:4200/api
  PREFECT_API_AUTH_STRING: worldbake:${PREFECT_PASSWORD:?set it in .env}

services:
  postgres:
    image: postgres:15
    restart: unless-stopped
    environment:
      POSTGRES_USER: prefect
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, prefect]
      interval: 5s

  prefect:
    <<: *worldbake
    command: [prefect, server, start, --host, 0.0.0.0, --port, "4200"]
    environment:
      PREFECT_SERVER_DATABASE_CONNECTION_URL: postgresql+asyncpg://prefect:${POSTGRES_PASSWORD:?set it in .env}@postgres:5432/prefect
      PREFECT_SERVER_API_AUTH_STRING: worldbake:${PREFECT_PASSWORD:?set it in .env}
      PREFECT_SERVER_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
      PREFECT_SERVER_UI_API_URL: /api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/worldbake/prefect-ui
      PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT: "false"
      PREFECT_SERVER_ANALYTICS_ENABLED: "false"
      DO_NOT_TRACK: "1"
    ports:
      - 127.0.0.1:4200:4200
    healthcheck:
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:4200/api/health')"]
      start_period: 60s
    depends_on:
      postgres:
        condition: service_healthy

  # It waits for nothing: worlds are served, and jobs queued, while the others are down.
  api:
    <<: *worldbake
    build: .
    command: [worldbake, serve, --data, /data, --host, 0.0.0.0, --port, "8000", --no-worker]
    environment:
      WORLDBAKE_TOKEN: ${WORLDBAKE_TOKEN:?set it in .env}
      WORLDBAKE_SCHEDULES: /etc/worldbake/schedules.toml
    ports:
      - 127.0.0.1:8000:8000
    volumes:
      - data:/data
      - ./config/schedules.toml:/etc/worldbake/schedules.toml:ro

  worker:
    <<: *worldbake
    command: [worldbake, worker, --data, /data]
    environment:
      PREFECT_API_URL: http://prefect:4200/api
      DASK_SCHEDULER_ADDRESS: tcp://dask-scheduler:8786 # used only by bakes whose runner is dask
      PREFECT_API_AUTH_STRING: worldbake:${PREFECT_PASSWORD:?set it in .env}
    volumes:
      - data:/data
    healthcheck:
      disable: true
    depends_on:
      - prefect

  # The `cluster` profile. Dask has no password, so its ports are not published.
  dask-scheduler:
    <<: *worldbake
    profiles: [cluster]
    command: [dask, scheduler, --host, 0.0.0.0, --port, "8786", --no-dashboard, --dashboard-address, "127.0.0.1:0"]
    healthcheck:
      disable: true

  dask-worker:
    <<: *worldbake
    profiles: [cluster]
    command: [dask, worker, "tcp://dask-scheduler:8786", --nworkers, auto, --no-dashboard]
    volumes:
      - data:/data
    healthcheck:
      disable: true
    depends_on:
      - dask-scheduler

  # The `fleet` profile: a second service, whose API and two stock Prefect workers share no disk.
  store:
    image: chrislusf/seaweedfs:4.18
    profiles: [fleet]
    restart: unless-stopped
    command: [server, -s3, -dir=/data, -ip=store, -ip.bind=0.0.0.0, -volume.max=0, -master.volumeSizeLimitMB=1024, -master.telemetry=false]
    environment:
      AWS_ACCESS_KEY_ID: worldbake
      AWS_SECRET_ACCESS_KEY: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - store:/data
    healthcheck: # it also makes the bucket, by a POST that must have no content type
      test:
        - CMD-SHELL
        - >-
          (wget -qO- http://store:8888/buckets/worlds/ ||
          wget -qO- --header 'Content-Type: ' --post-data= http://store:8888/buckets/worlds/) &&
          wget -qO- http://store:8333/healthz
      interval: 5s
      start_period: 60s

  fleet-deploy:
    <<: *worldbake
    profiles: [fleet]
    restart: on-failure
    command: [worldbake, deploy, --pool, fleet]
    environment: *fleet
    healthcheck:
      disable: true
    depends_on:
      prefect:
        condition: service_healthy

  fleet-api:
    <<: *worldbake
    profiles: [fleet]
    command: [worldbake, serve, --data, /data, --host, 0.0.0.0, --port, "8000", --no-worker]
    environment:
      <<: *fleet
      WORLDBAKE_TOKEN: ${WORLDBAKE_TOKEN:?set it in .env}
    ports:
      - 127.0.0.1:8001:8000
    depends_on:
      store:
        condition: service_healthy
      fleet-deploy:
        condition: service_completed_successfully

  fleet-worker:
    <<: *worldbake
    profiles: [fleet]
    command: [prefect, worker, start, --pool, fleet, --limit, "1"]
    environment:
      <<: *fleet
      PREFECT_WORKER_QUERY_SECONDS: "1"
    deploy:
      replicas: 2
    healthcheck:
      disable: true
    depends_on:
      fleet-deploy:
        condition: service_completed_successfully

volumes:
  store:
  data:
  postgres:
