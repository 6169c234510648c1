FROM rust:1.95-bookworm AS build
WORKDIR /source
COPY . .
RUN cargo install --locked --path . --root /installed && mkdir /data

FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /installed/bin/jackfield /usr/local/bin/jackfield
COPY --from=build --chown=nonroot:nonroot /data /data
WORKDIR /data
# A published port reaches only what listens on the container's own address.
ENV JACKFIELD_HOST=0.0.0.0 JACKFIELD_HTTP_HOST=0.0.0.0
EXPOSE 4222 8080
ENTRYPOINT ["/usr/local/bin/jackfield"]
