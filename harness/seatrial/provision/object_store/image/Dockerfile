# Stands in for SeaweedFS's own image on machines that reach no registry.
ARG PYTHON
FROM $PYTHON
COPY weed /usr/local/bin/
