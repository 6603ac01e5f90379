FROM python:3.13-slim AS build
COPY . /src
RUN python -m venv /opt/somwatch \
    && /opt/somwatch/bin/pip install --no-cache-dir --constraint /src/pins.txt "/src[opcua]"

FROM python:3.13-slim
RUN useradd --uid 10001 --home-dir /var/cache/somwatch --create-home somwatch
COPY --from=build /opt/somwatch /opt/somwatch
# Kernels are compiled for the host's processor at first use, and need somewhere writable to stay.
ENV PATH=/opt/somwatch/bin:$PATH NUMBA_CACHE_DIR=/var/cache/somwatch/numba PYTHONUNBUFFERED=1
USER 10001
EXPOSE 8000
ENTRYPOINT ["somwatch"]
CMD ["--help"]
