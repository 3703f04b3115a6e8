ARG PYTHON
FROM $PYTHON
COPY wheels/ /opt/python/
RUN python3 -m compileall -qq /opt/python
COPY sample_operator/ /opt/python/sample_operator/
ARG VERSION
ENV PYTHONPATH=/opt/python OPERATOR_VERSION=$VERSION USER=operator
USER 65534
ENTRYPOINT ["python3", "-u", "-m", "kopf", "run", "--standalone", "--all-namespaces", \
            "--liveness=http://0.0.0.0:8080/healthz", "--module=sample_operator.handlers"]
