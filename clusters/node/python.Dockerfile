# Stands in for the stock Python image on machines that reach no registry.
ARG DEBIAN
FROM $DEBIAN AS files
COPY pack_images.py /build/
RUN python3 /build/pack_images.py python /build/out

FROM scratch
COPY --from=files /build/out/ /
ENV PATH=/usr/local/bin:/usr/bin:/bin LANG=C.UTF-8
CMD ["python3"]
