# Build from the repository's root: docker build --file deploy/Dockerfile .
FROM python:3.11-slim AS build
# To run a detector or an embedding, add: --build-arg EXTRAS="[onnx]"
ARG EXTRAS=""
COPY pyproject.toml constraints.txt README.md LICENSE /source/
COPY client /source/client
COPY core /source/core
COPY service /source/service
RUN python -m venv /opt/resight \
    && /opt/resight/bin/pip install --no-cache-dir --constraint /source/constraints.txt "/source${EXTRAS}"

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 resight
# A new volume that is mounted here takes this owner.
RUN install --directory --owner resight --mode 750 /storage
COPY --from=build /opt/resight /opt/resight
ENV PATH=/opt/resight/bin:$PATH NUMBA_CACHE_DIR=/home/resight/kernels
USER 10001
WORKDIR /home/resight
# Compiled now, so that a container starts at once on the same kind of processor.
RUN python -c "from resight.appearance.warm_up import warm_up; warm_up()" \
    && python -c "from resight.detection.motion.warm_up import warm_up; warm_up()"
EXPOSE 8000
ENTRYPOINT ["resight"]
CMD ["--help"]
