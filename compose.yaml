# Two nodes behind a round-robin balancer, on PostgreSQL and Redis. See docs/deployment.md.
services:
  ctxmode:
    build: .
    deploy:
      replicas: 2
    environment:
      CTXMODE_POSTGRES_URL: postgresql://ctxmode@postgres/ctxmode
      PGPASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
      CTXMODE_REDIS_URL: redis://redis
      CTXMODE_LOG_FORMAT: json
      # These three are taken from your shell or .env, if they are set there.
      CTXMODE_UPSTREAM:
      CTXMODE_ADMIN_TOKEN:
      OPENAI_API_KEY:
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_started}
    restart: unless-stopped
    # Longer than drain_timeout, so that open streams can finish.
    stop_grace_period: 130s

  balancer:
    image: nginx:1.28-alpine
    ports: ["127.0.0.1:8484:8484"]
    configs:
      - {source: balancer, target: /etc/nginx/conf.d/default.conf}
    depends_on:
      ctxmode: {condition: service_healthy, restart: true}
    restart: unless-stopped

  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: ctxmode
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?choose a password for PostgreSQL}
    volumes: ["postgres:/var/lib/postgresql/data"]
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, ctxmode]
      interval: 2s
      retries: 30
    restart: unless-stopped

  redis:
    image: redis:7-alpine
    # All that it holds is disposable: nothing is saved, and the oldest goes when it is full.
    command: [redis-server, --save, "", --maxmemory, 1gb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped

configs:
  balancer:
    content: |
      upstream nodes {
        server ctxmode:8484;
        keepalive 32;
      }
      server {
        listen 8484;
        client_max_body_size 0;
        location / {
          proxy_pass http://nodes;
          proxy_http_version 1.1;
          proxy_set_header Connection "";
          proxy_set_header Host $$http_host;
          proxy_set_header X-Forwarded-For $$remote_addr;
          proxy_buffering off;
          proxy_request_buffering off;
          proxy_connect_timeout 2s;
          proxy_read_timeout 660s;
        }
      }

volumes:
  postgres:
