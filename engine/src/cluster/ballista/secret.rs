//! The secret that nodes and clients share, and the TLS that it keys.
//!
//! It is a private key. Everyone who has it makes the same certificate, shows that, and trusts no
//! other. So each connection is encrypted, and proves the secret both ways without sending it.

use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use ballista_core::extension::{EndpointOverrideFn, SessionConfigExt};
use datafusion::prelude::SessionConfig;
use rcgen::{CertificateParams, KeyPair, PKCS_ED25519};
use tempfile::NamedTempFile;
use tonic::transport::{Certificate, ClientTlsConfig, Endpoint, Identity, Server, ServerTlsConfig};

use super::{Cause, LARGEST_MESSAGE};
use crate::{Error, Result};

const VARIABLE: &str = "SKEP_CLUSTER_SECRET_FILE";
/// The one name in the certificate, whatever a node's address is.
const NAME: &str = "skep";

#[derive(Clone)]
pub(super) struct Secret {
    pub path: PathBuf,
    identity: Identity,
    certificate: Certificate,
}

impl Secret {
    /// For a node, which makes one if there is none.
    pub fn read_or_make() -> Result<Self> {
        let path = path()?;
        if !path.exists() {
            make(&path).map_err(|cause| unusable(&path, cause))?;
        }
        Self::read()
    }

    pub fn read() -> Result<Self> {
        let path = path()?;
        Self::at(&path).map_err(|cause| unusable(&path, cause))
    }

    fn at(path: &Path) -> Result<Self, Cause> {
        let (mut file, mut text) = (fs::File::open(path)?, String::new());
        if file.metadata()?.permissions().mode() & 0o077 != 0 {
            return Err("others may read or write it, so run `chmod 600` on it".into());
        }
        file.read_to_string(&mut text)?;
        let key = KeyPair::from_pem(&text).or(Err("it is not a key that skep made"))?;
        let certificate = CertificateParams::new([NAME.to_owned()])?.self_signed(&key)?.pem();
        Ok(Self {
            path: path.to_owned(),
            identity: Identity::from_pem(&certificate, text),
            certificate: Certificate::from_pem(certificate),
        })
    }

    pub fn server(&self) -> Result<Server, tonic::transport::Error> {
        let tls = ServerTlsConfig::new()
            .identity(self.identity.clone())
            .client_ca_root(self.certificate.clone());
        Server::builder()
            .tcp_nodelay(true)
            .http2_keepalive_interval(Some(Duration::from_secs(10)))
            .tls_config(tls)
    }

    /// A peer that has been cut off is given up within seconds.
    pub fn endpoint(&self, authority: &str) -> Result<Endpoint, Cause> {
        let tls = ClientTlsConfig::new()
            .identity(self.identity.clone())
            .ca_certificate(self.certificate.clone());
        let endpoint = Endpoint::from_shared(format!("https://{authority}"))?
            .connect_timeout(Duration::from_secs(3));
        let endpoint = endpoint
            .http2_keep_alive_interval(Duration::from_secs(2))
            .keep_alive_timeout(Duration::from_secs(10));
        Ok(endpoint.tls_config(tls.domain_name(NAME).timeout(Duration::from_secs(10)))?)
    }

    /// For the connections that Ballista makes by itself.
    pub fn endpoints(&self) -> EndpointOverrideFn {
        let secret = self.clone();
        Arc::new(move |plain| {
            secret.endpoint(plain.uri().authority().ok_or("an address has no host")?.as_str())
        })
    }

    pub fn session(&self) -> SessionConfig {
        let config = SessionConfig::new_with_ballista()
            .with_ballista_grpc_client_max_message_size(LARGEST_MESSAGE as usize);
        config.with_ballista_override_create_grpc_client_endpoint(self.endpoints())
    }
}

fn path() -> Result<PathBuf> {
    let set = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let configuration = set("XDG_CONFIG_HOME").or_else(|| Some(env::home_dir()?.join(".config")));
    let path = set(VARIABLE).or_else(|| Some(configuration?.join("skep/cluster-secret")));
    path.ok_or_else(|| {
        Error::Invalid(format!(
            "there is no home directory for the cluster's secret; set {VARIABLE}"
        ))
    })
}

/// Of two nodes that start together, the later takes the earlier one's.
fn make(path: &Path) -> Result<(), Cause> {
    let directory = std::path::absolute(path)?.with_file_name("");
    fs::create_dir_all(&directory)?;
    let mut file = NamedTempFile::new_in(directory)?;
    file.write_all(KeyPair::generate_for(&PKCS_ED25519)?.serialize_pem().as_bytes())?;
    file.as_file().sync_all()?;
    match file.persist_noclobber(path) {
        Err(failure) if failure.error.kind() != io::ErrorKind::AlreadyExists => {
            Err(failure.error.into())
        }
        _ => Ok(()),
    }
}

fn unusable(path: &Path, cause: Cause) -> Error {
    Error::Invalid(format!(
        "cannot use the cluster's secret in {}: {cause}\n  help: copy the file that the scheduler made, or name it in {VARIABLE}",
        path.display()
    ))
}
