//! Where AWS credentials come from: the environment, or else a profile.

use std::sync::Arc;
use std::time::{Duration, SystemTime};

use async_trait::async_trait;
use futures::executor::block_on;
use futures::lock::Mutex;
use object_store::CredentialProvider;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key, AwsCredential};
use reqsign_aws_core::{ProcessCredentialProvider, ProfileCredentialProvider, SharedConfig};
use reqsign_core::{
    CommandExecute, CommandOutput, Context, Error, FileRead, OsEnv, ProvideCredential,
};

/// Each says where credentials come from, if all of its variables are set.
const CREDENTIAL_SOURCES: [&[Key]; 5] = [
    &[Key::AccessKeyId, Key::SecretAccessKey],
    &[Key::WebIdentityTokenFile, Key::RoleArn],
    &[Key::ContainerCredentialsRelativeUri],
    &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    &[Key::MetadataEndpoint],
];

/// Temporary credentials are fetched again this long before they end.
const MARGIN: Duration = Duration::from_secs(120);

/// The credentials, region and endpoint. Off EC2, asking the instance for its role ends in a long wait
/// and an obscure error, so that is done only on request.
pub(crate) fn configuration() -> Result<AmazonS3Builder, String> {
    let builder = AmazonS3Builder::from_env();
    let value = |key: &Key| builder.get_config_value(key);
    let is_garbled =
        |key: &&Key| value(key).is_some_and(|text| !text.chars().all(|c| c.is_ascii_graphic()));
    if let Some(key) = [Key::AccessKeyId, Key::Token, Key::Region].iter().find(is_garbled) {
        return Err(format!("{} holds a space or a stray character", key.as_ref().to_uppercase()));
    }
    if suffices(&builder, std::env::var_os("AWS_PROFILE").is_some()) {
        Ok(builder)
    } else {
        with_profile(builder)
    }
}

/// As in the AWS CLI, only keys come before a profile that is named.
fn suffices(builder: &AmazonS3Builder, names_a_profile: bool) -> bool {
    let value = |key: &Key| builder.get_config_value(key);
    let sources = if names_a_profile { &CREDENTIAL_SOURCES[..1] } else { &CREDENTIAL_SOURCES };
    value(&Key::SkipSignature).is_some_and(|value| value.eq_ignore_ascii_case("true"))
        || sources.iter().any(|source| source.iter().all(|key| value(key).is_some()))
}

fn with_profile(mut builder: AmazonS3Builder) -> Result<AmazonS3Builder, String> {
    let context =
        Context::new().with_env(OsEnv).with_file_read(Machine).with_command_execute(Machine);
    let profile = block_on(SharedConfig::new().load(&context))
        .map_err(|cause| format!("the AWS profile cannot be read: {cause}"))?;
    if ["role_arn", "sso_session", "sso_start_url"].iter().any(|key| profile.get(key).is_some()) {
        return Err(format!(
            "the AWS profile `{}` assumes a role or signs in; name one whose credential_process is `aws configure export-credentials --profile {0}`",
            profile.name()
        ));
    }
    for (key, value) in [(Key::Region, profile.region()), (Key::Endpoint, profile.endpoint_url())] {
        if let (None, Some(value)) = (builder.get_config_value(&key), value) {
            builder = builder.with_config(key, value);
        }
    }
    let credentials = ProfileCredentials { context, current: Mutex::new(None) };
    block_on(credentials.current())?;
    Ok(builder.with_credentials(Arc::new(credentials)))
}

#[derive(Debug)]
struct ProfileCredentials {
    context: Context,
    current: Mutex<Option<(Arc<AwsCredential>, Option<SystemTime>)>>,
}

impl ProfileCredentials {
    async fn current(&self) -> Result<Arc<AwsCredential>, String> {
        let mut current = self.current.lock().await;
        if let Some((credential, _)) = current
            .as_ref()
            .filter(|(_, end)| end.is_none_or(|end| SystemTime::now() + MARGIN < end))
        {
            return Ok(Arc::clone(credential));
        }
        let found = match ProfileCredentialProvider::new().provide_credential(&self.context).await {
            Ok(None) => ProcessCredentialProvider::new().provide_credential(&self.context).await,
            found => found,
        };
        let found = found.map_err(|cause| format!("the AWS profile gives no credentials: {cause}"))?.ok_or(
"there are no credentials; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, AWS_PROFILE, \
             AWS_SKIP_SIGNATURE=true for a public bucket, or \
             AWS_METADATA_ENDPOINT=http://169.254.169.254 for an EC2 instance's role")?;
        let credential = Arc::new(AwsCredential {
            key_id: found.access_key_id,
            secret_key: found.secret_access_key,
            token: found.session_token,
        });
        *current =
            Some((Arc::clone(&credential), found.expires_in.map(|end| end.as_system_time())));
        Ok(credential)
    }
}

#[async_trait]
impl CredentialProvider for ProfileCredentials {
    type Credential = AwsCredential;

    async fn get_credential(&self) -> object_store::Result<Arc<AwsCredential>> {
        self.current()
            .await
            .map_err(|cause| object_store::Error::Generic { store: "S3", source: cause.into() })
    }
}

/// This machine's files and programs, as the library asks for them.
#[derive(Debug)]
struct Machine;

impl FileRead for Machine {
    async fn file_read(&self, path: &str) -> Result<Vec<u8>, Error> {
        std::fs::read(path)
            .map_err(|cause| Error::unexpected(format!("cannot read {path}")).with_source(cause))
    }
}

impl CommandExecute for Machine {
    async fn command_execute<'a>(
        &'a self,
        program: &'a str,
        arguments: &'a [&'a str],
    ) -> Result<CommandOutput, Error> {
        let output = std::process::Command::new(program).args(arguments).output();
        let output =
            output.map_err(|cause| Error::unexpected(format!("cannot run {program}: {cause}")))?;
        Ok(CommandOutput {
            status: output.status.code().unwrap_or(-1),
            stdout: output.stdout,
            stderr: output.stderr,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_need_one_whole_source() {
        let check = |settings: &[(Key, &str)], names_a_profile| {
            let set = |builder: AmazonS3Builder, (key, value): &(Key, &str)| {
                builder.with_config(*key, *value)
            };
            suffices(&settings.iter().fold(AmazonS3Builder::new(), set), names_a_profile)
        };
        let role = [(Key::WebIdentityTokenFile, "token"), (Key::RoleArn, "role")];
        assert!(check(&[(Key::AccessKeyId, "dummy"), (Key::SecretAccessKey, "dummy")], true));
        assert!(check(&role, false) && !check(&role, true));
        assert!(check(&[(Key::SkipSignature, "true")], false));
        assert!(!check(&[], false));
        assert!(!check(&[role[0], (Key::SkipSignature, "0")], false));
    }
}
