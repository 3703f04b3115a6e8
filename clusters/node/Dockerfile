# A kind node from Debian and conda-forge packages, for machines that reach no registry.
ARG DEBIAN
FROM $DEBIAN AS images
ARG KUBERNETES
COPY in-pods/ /build/bin/
COPY pack_images.py provisioner.py Corefile /build/
RUN python3 /build/pack_images.py node "$KUBERNETES" /build/out

FROM $DEBIAN
ARG KUBERNETES
COPY on-node/ /usr/bin/
COPY --from=images /build/out/ /kind/images/
COPY files/ /
# The masked units would act on the kernel, which belongs to the host.
RUN chmod 755 /usr/local/bin/* \
 && printf 'v%s' "$KUBERNETES" > /kind/version \
 && mkdir -p /etc/kubernetes/manifests /etc/cni/net.d \
 && rm -f /etc/systemd/system/*.wants/* \
 && printf '[Journal]\nReadKMsg=no\n' > /etc/systemd/journald.conf \
 && systemctl -q enable containerd kubelet \
 && systemctl -q mask systemd-binfmt.service systemd-sysctl.service systemd-modules-load.service \
      systemd-logind.service getty.target
ENV container=docker PATH=/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
STOPSIGNAL SIGRTMIN+3
ENTRYPOINT ["/usr/local/bin/boot"]
