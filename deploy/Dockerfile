# From the repository's root:
#   docker build -f deploy/Dockerfile --target spark -t fleetrisk-spark:0.1.0 .
#   docker build -f deploy/Dockerfile --target ray -t fleetrisk-ray:0.1.0 .

FROM apache/spark:4.3.0 AS upstream

FROM python:3.14-slim-trixie AS wheel
WORKDIR /source
COPY pyproject.toml README.md ./
COPY lib lib
RUN pip wheel --no-cache-dir --no-deps --wheel-dir /wheel .

FROM python:3.14-slim-trixie AS base
# KubeRay's probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends libgomp1 procps tini wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --uid 1000 --create-home fleetrisk
COPY constraints.txt /opt/fleetrisk/
COPY jobs /opt/fleetrisk/jobs
COPY --from=wheel /wheel /opt/fleetrisk/wheel
ENV PIP_CONSTRAINT=/opt/fleetrisk/constraints.txt PIP_NO_CACHE_DIR=1
WORKDIR /home/fleetrisk

FROM base AS spark
ENV JAVA_HOME=/opt/java SPARK_HOME=/opt/spark PYSPARK_PYTHON=python3
# The jars go beside Spark's own, so that a pod fetches nothing and no driver ships them.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends openjdk-25-jre-headless \
    && ln -s "/usr/lib/jvm/java-25-openjdk-$(dpkg --print-architecture)" /opt/java \
    && rm -rf /var/lib/apt/lists/* \
    && pip install "$(ls /opt/fleetrisk/wheel/*.whl)[spark,s3]" \
    && ln -s /usr/local/lib/python3.14/site-packages/pyspark /opt/spark \
    && FLEETRISK_JARS=/opt/spark/jars python -c "from fleetrisk.lake.jars import delta_jars, s3_jars; delta_jars(); s3_jars()"
COPY --from=upstream /opt/entrypoint.sh /opt/entrypoint.sh
USER 1000
ENTRYPOINT ["/opt/entrypoint.sh"]

FROM base AS ray
# xgboost-cpu has no GPU code, and xgboost's own NCCL would overwrite torch's, which is for another CUDA.
# Without the file in HOME, Ray asks metadata addresses which cloud it is on.
RUN pip install "$(ls /opt/fleetrisk/wheel/*.whl)[cluster,studies,bayes,wgan,s3]" \
    && version="$(python -c 'import xgboost; print(xgboost.__version__)')" \
    && pip uninstall --yes xgboost-cpu \
    && pip install --no-deps "xgboost==${version}" \
    && echo "{}" > /home/fleetrisk/ray_bootstrap_config.yaml
ENV HOME=/home/fleetrisk RAY_AUTH_MODE=token RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=http://127.0.0.1:9/
USER 1000
