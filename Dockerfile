# The Python that the tests run on. Any Debian-like image with 3.11 or later and venv will do.
ARG BASE=python:3.11-slim

FROM ${BASE} AS build
COPY pyproject.toml requirements.txt README.md /source/
COPY core /source/core
COPY app /source/app
RUN python3 -m venv /opt/sgdatlas \
    && /opt/sgdatlas/bin/pip install --no-cache-dir --constraint /source/requirements.txt "/source[lattice]" \
    && find /opt/sgdatlas \( -type d -name tests -o -name "*.js.map" \) -prune -exec rm -r {} +

# The kernels are compiled for a class of processors, so that the cache fits on any host of it.
# ENV cannot depend on the architecture, so Python sets the variable as it starts.
ARG CPU
RUN case "$(uname -m)" in x86_64) usual=x86-64-v3 ;; *) usual=generic ;; esac \
    && site="$(echo /opt/sgdatlas/lib/python3*/site-packages)" \
    && echo "import os; os.environ['NUMBA_CPU_NAME'] = '${CPU:-$usual}'" > "$site/cpu.pth"

FROM ${BASE}
COPY --from=build /opt/sgdatlas /opt/sgdatlas
# The cache lies outside the home folder, so that any user can read it. Matplotlib must write
# somewhere, and /dev/shm is there even with a read-only root.
RUN useradd --create-home --uid 10001 atlas && install -d -o atlas /var/cache/sgdatlas
USER 10001
WORKDIR /home/atlas
ENV PATH=/opt/sgdatlas/bin:${PATH} \
    HOME=/home/atlas \
    NUMBA_CPU_FEATURES="" \
    OPENBLAS_NUM_THREADS=1 \
    MALLOC_ARENA_MAX=2 \
    MPLCONFIGDIR=/dev/shm/matplotlib \
    PYTHONUNBUFFERED=1 \
    SGDATLAS_CACHE_DIR=/var/cache/sgdatlas \
    SGDATLAS_PUBLIC=1
RUN sgdatlas compile

EXPOSE 5006
HEALTHCHECK --interval=15s --timeout=10s --start-period=120s CMD ["python", "-P", "-m", "sgdatlas_app.hosting.health"]
ENTRYPOINT ["sgdatlas"]
CMD ["serve"]
