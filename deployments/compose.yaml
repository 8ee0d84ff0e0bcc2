# A Prefect server, a Dask cluster and `tcdf serve` on one machine. See docs/operations.md.
#
#   export PREFECT_AUTH=admin:$(openssl rand -hex 16)
#   LAKE=/path/to/metrics docker compose -f deployments/compose.yaml up --build
#
# Dask stays on this file's own network. Only Prefect's UI is published, on the host's loopback.
# Whoever can call Prefect can have code run, so it asks for PREFECT_AUTH, which is user:password.
name: tcdf

x-tcdf: &tcdf
  image: tcdf
  pull_policy: never # The service `prefect` builds it.
  init: true
  restart: unless-stopped

x-reader: &reader
  <<: *tcdf
  environment:
    PREFECT_API_URL: http://prefect:4200/api
    PREFECT_API_AUTH_STRING: &auth ${PREFECT_AUTH:?Set PREFECT_AUTH to user:password}
    # Passed on from the shell where they are set.
    AWS_ACCESS_KEY_ID:
    AWS_SECRET_ACCESS_KEY:
    AWS_SESSION_TOKEN:
    AWS_REGION:
    AWS_ENDPOINT_URL:
    ALERTS_WEBHOOK:

services:
  prefect:
    <<: *tcdf
    build:
      context: ..
      dockerfile: deployments/Dockerfile
    pull_policy: build
    command: prefect server start --host 0.0.0.0
    environment:
      PREFECT_SERVER_API_AUTH_STRING: *auth
      PREFECT_SERVER_UI_API_URL: http://127.0.0.1:4200/api
      PREFECT_SERVER_UI_STATIC_DIRECTORY: /home/tcdf/.prefect/ui
      PREFECT_SERVER_API_CORS_ALLOWED_ORIGINS: http://127.0.0.1:4200
    ports:
      - 127.0.0.1:4200:4200
    volumes:
      - prefect:/home/tcdf/.prefect
    healthcheck:
      test: [CMD, python, -c, "import httpx; httpx.get('http://127.0.0.1:4200/api/health').raise_for_status()"]
      interval: 5s
      retries: 30

  scheduler:
    <<: *tcdf
    command: dask scheduler --no-dashboard

  worker:
    <<: *reader
    # Dask's default limit is one core's share of the memory, at which a worker would pause.
    command: dask worker tcp://scheduler:8786 --nthreads 1 --memory-limit 0 --no-dashboard
    deploy:
      replicas: 2
    volumes:
      - ${LAKE:?Set LAKE to the folder of the Parquet lake}:/data/lake:ro
    depends_on:
      - scheduler

  serve:
    <<: *reader
    command: tcdf serve /etc/tcdf/tcdf.yaml
    volumes:
      - ./tcdf.yaml:/etc/tcdf/tcdf.yaml:ro
      - ${LAKE:?Set LAKE to the folder of the Parquet lake}:/data/lake:ro
      - graphs:/data/graphs
    depends_on:
      prefect:
        condition: service_healthy
      worker:
        condition: service_started

volumes:
  graphs:
  prefect:
