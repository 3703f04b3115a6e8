ARG PYTHON
FROM $PYTHON
COPY wheels/ /opt/python/
RUN python3 -m compileall -qq /opt/python && echo 'postgres:x:999:999::/tmp:/bin/sh' >> /etc/passwd
COPY libraries/ /opt/postgres/
COPY postgres/ /opt/postgres/
ARG VERSION
LABEL org.opencontainers.image.version=$VERSION
ENV PYTHONPATH=/opt/python PATH=/opt/postgres/bin:/usr/local/bin:/usr/bin:/bin
USER 999
ENTRYPOINT ["python3", "-m", "patroni"]
