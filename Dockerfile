# docker build -t sgr-core .
# docker run -p 8010:8010 -v "$PWD:/project" --user "$(id -u)" --stop-timeout 35 sgr-core
FROM python:3.11-slim

# Comma-separated, such as cluster,otel
ARG EXTRAS=""
COPY pyproject.toml README.md LICENSE sgr_agent_core.py /src/
COPY sgr_core /src/sgr_core
RUN pip install --no-cache-dir "/src${EXTRAS:+[$EXTRAS]}" \
    && rm -r /src \
    && useradd --create-home --uid 1000 sgr \
    && install -d -o sgr /project

USER sgr
# The YAML files, tools, .env and the journal live here.
WORKDIR /project
EXPOSE 8010
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8010/health')"]
ENTRYPOINT ["sgr"]
# It refuses to start without server.api_keys.
CMD ["serve", "--host", "0.0.0.0"]
