//! An Iceberg REST catalog, by its `rest-catalog-open-api.yaml`. skep only reads from one.
//!
//! The address is stored with each table, so its query only names the variables that hold secrets.

use std::cell::OnceCell;
use std::collections::BTreeMap;
use std::time::Duration;

use hive_metastore as thrift;
use serde_json::Value;
use skep_hiveql::TABLE_TYPE;
use skep_layout::TableName;
use skep_storage::http::{Client, Response};
use url::{Url, form_urlencoded};

use crate::client::{Catalog, text};
use crate::lakehouse::METADATA_LOCATION;
use crate::records::map;
use crate::thrift::Thrift;
use crate::{Error, Result};

const OPTIONS: [&str; 8] = [
    "warehouse",
    "parent",
    "token-env",
    "credential-env",
    "oauth2-server-uri",
    "scope",
    "signing-region",
    "signing-name",
];
const USUAL_SECRETS: [(&str, &str); 2] =
    [("token-env", "SKEP_CATALOG_TOKEN"), ("credential-env", "SKEP_CATALOG_CREDENTIAL")];
/// Between the levels of a namespace.
const SEPARATOR: &str = "\u{1f}";
const ATTEMPTS: u32 = 4;

pub(crate) struct Rest {
    /// Without the query.
    address: String,
    options: BTreeMap<String, String>,
    client: Client,
    session: OnceCell<Session>,
}

struct Session {
    /// With the catalog's prefix.
    base: Url,
    authorization: Option<String>,
}

pub(crate) fn is_address(uri: &str) -> bool {
    uri.starts_with("http://") || uri.starts_with("https://")
}

/// The address, naming whichever usual variable is set, unless it says how to sign in. Only a catalog
/// that was pulled from with a secret is ever sent that secret.
pub fn with_usual_secrets(uri: &str) -> String {
    let is_open = is_address(uri)
        && !["token-env=", "credential-env=", "signing-region="]
            .iter()
            .any(|option| uri.contains(option));
    match USUAL_SECRETS.iter().find(|(_, variable)| {
        is_open && std::env::var(variable).is_ok_and(|secret| !secret.is_empty())
    }) {
        Some((option, variable)) => {
            format!("{uri}{}{option}={variable}", if uri.contains('?') { '&' } else { '?' })
        }
        None => uri.to_owned(),
    }
}

impl Rest {
    pub fn new(uri: &str, timeout: Duration) -> Result<Self> {
        let mut url = Url::parse(uri).map_err(|_| Error::BadAddress(uri.to_owned()))?;
        let options: BTreeMap<_, _> = url.query_pairs().into_owned().collect();
        let has_user = !url.username().is_empty() || url.password().is_some();
        url.set_query(None);
        let _ = (url.set_username(""), url.set_password(None));
        let address = url.as_str().trim_end_matches('/').trim_end_matches("/v1").to_owned();
        let refusal =
            |cause: String| Error::Refused { address: address.clone(), call: "to be asked", cause };
        if has_user || options.keys().any(|option| !OPTIONS.contains(&option.as_str())) {
            return Err(refusal(format!(
                "an address holds no secret, and no other options than {}; set SKEP_CATALOG_TOKEN or SKEP_CATALOG_CREDENTIAL",
                OPTIONS.join(", ")
            )));
        }
        let mut client = Client::new(timeout).map_err(refusal)?;
        if let Some(region) = options.get("signing-region") {
            client = client
                .signing(options.get("signing-name").map_or("execute-api", String::as_str), region)
                .map_err(refusal)?
                .0;
        }
        Ok(Self { address, options, client, session: OnceCell::new() })
    }

    fn secret(&self, option: &str) -> Result<Option<String>> {
        let read = |variable: &String| {
            std::env::var(variable).map_err(|_| {
                self.refusal(
                    "to be asked",
                    &format!("it needs the secret in {variable}, which is not set"),
                )
            })
        };
        self.options.get(option).map(read).transpose()
    }

    fn token(&self) -> Result<Option<String>> {
        let Some(credential) = self.secret("credential-env")? else {
            return self.secret("token-env");
        };
        let (id, secret) = credential
            .split_once(':')
            .map_or((None, credential.as_str()), |(id, secret)| (Some(id), secret));
        let fields = [
            ("grant_type", "client_credentials"),
            ("client_secret", secret),
            ("scope", self.options.get("scope").map_or("catalog", String::as_str)),
        ];
        let form = form_urlencoded::Serializer::new(String::new())
            .extend_pairs(fields)
            .extend_pairs(id.map(|id| ("client_id", id)))
            .finish();
        let server = self
            .options
            .get("oauth2-server-uri")
            .cloned()
            .unwrap_or(format!("{}/v1/oauth/tokens", self.address));
        let answer = self.send(
            "a token",
            "POST",
            &server,
            &[("content-type", "application/x-www-form-urlencoded")],
            form,
        )?;
        let token = answer.and_then(|answer| Some(answer["access_token"].as_str()?.to_owned()));
        token.map(Some).ok_or_else(|| {
            self.refusal(
                "a token",
                &format!("{server} gave none; name the server with ?oauth2-server-uri="),
            )
        })
    }

    fn session(&self) -> Result<&Session> {
        if let Some(session) = self.session.get() {
            return Ok(session);
        }
        let base = |prefix: &str| {
            Url::parse(format!("{}/v1/{prefix}", self.address).trim_end_matches('/'))
                .map_err(|_| Error::BadAddress(self.address.clone()))
        };
        let mut session = Session {
            base: base("")?,
            authorization: self.token()?.map(|token| format!("Bearer {token}")),
        };
        let warehouse =
            Vec::from_iter(self.options.get("warehouse").map(|name| ("warehouse", name.as_str())));
        let config = self.get(&session, "its configuration", &["config"], &warehouse)?;
        let config = config.ok_or_else(|| {
            self.refusal(
                "its configuration",
                &"it is no Iceberg REST catalog, or has no such warehouse",
            )
        })?;
        session.base = base(
            config["overrides"]["prefix"]
                .as_str()
                .or(config["defaults"]["prefix"].as_str())
                .unwrap_or_default(),
        )?;
        Ok(self.session.get_or_init(|| session))
    }

    /// `None` if there is no such thing.
    fn get(
        &self,
        session: &Session,
        call: &'static str,
        path: &[&str],
        query: &[(&str, &str)],
    ) -> Result<Option<Value>> {
        let mut url = session.base.clone();
        url.path_segments_mut().map_err(|()| Error::BadAddress(self.address.clone()))?.extend(path);
        if !query.is_empty() {
            url.query_pairs_mut().extend_pairs(query);
        }
        let headers =
            Vec::from_iter(session.authorization.as_deref().map(|token| ("authorization", token)));
        self.send(call, "GET", url.as_str(), &headers, String::new())
    }

    fn send(
        &self,
        call: &'static str,
        method: &str,
        url: &str,
        headers: &[(&str, &str)],
        body: String,
    ) -> Result<Option<Value>> {
        let mut cause = String::new();
        for attempt in 0..ATTEMPTS {
            crate::glue::pause(attempt);
            let Ok(Response { status, body }) = self
                .client
                .send(method, url, headers, body.clone().into())
                .map_err(|failure| cause = failure)
            else {
                continue;
            };
            let answer = serde_json::from_slice::<Value>(&body);
            // The rest of a message may repeat the request, with its token.
            let stated = answer
                .as_ref()
                .ok()
                .and_then(|answer| answer["error"]["type"].as_str().or(answer["error"].as_str()));
            cause = format!(
                "status {status}{}",
                stated.map(|kind| format!(", {kind}")).unwrap_or_default()
            );
            match status {
200 => return answer.map(Some).map_err(|cause| self.refusal(call, &format!("its answer is not JSON: {cause}"))),
404 => return Ok(None),
401 | 403 | 419 => return Err(self.refusal(call, &format!("{cause}; see to SKEP_CATALOG_TOKEN, SKEP_CATALOG_CREDENTIAL or ?signing-region=, and pull again"))),
429 | 500.. => {}
_ => return Err(self.refusal(call, &cause)),
}
        }
        Err(Error::Unreachable { address: self.address.clone(), cause })
    }

    fn names(
        &self,
        path: &[&str],
        parent: Option<&str>,
        list: &str,
        name: fn(&Value) -> Option<&str>,
    ) -> Result<Vec<String>> {
        let (mut names, mut token) = (Vec::new(), None::<String>);
        loop {
            let query = Vec::from_iter(
                parent
                    .map(|parent| ("parent", parent))
                    .into_iter()
                    .chain(token.as_deref().map(|token| ("pageToken", token))),
            );
            let page = self.get(self.session()?, "a listing", path, &query)?.unwrap_or_default();
            names.extend(
                page[list].as_array().into_iter().flatten().filter_map(name).map(str::to_owned),
            );
            match page["next-page-token"].as_str().filter(|next| !next.is_empty()) {
                None => return Ok(names),
                next if next == token.as_deref() => {
                    return Err(self.refusal("a listing", &"it gives the same page again"));
                }
                next => token = next.map(str::to_owned),
            }
        }
    }

    fn parent(&self) -> Option<String> {
        self.options.get("parent").map(|parent| parent.replace('.', SEPARATOR))
    }

    fn namespace(&self, database: &str) -> String {
        self.parent().map_or(database.to_owned(), |parent| [&parent, database].join(SEPARATOR))
    }

    fn tables_of(&self, database: &str) -> Result<Vec<String>> {
        self.names(
            &["namespaces", &self.namespace(database), "tables"],
            None,
            "identifiers",
            |table| table["name"].as_str(),
        )
    }

    fn load(&self, database: &str, table: &str) -> Result<Option<Value>> {
        self.get(
            self.session()?,
            "to load a table",
            &["namespaces", &self.namespace(database), "tables", table],
            &[],
        )
    }

    fn read_only<T>(&self) -> Result<T> {
        Err(self.refusal("to be written", &"it holds only Iceberg tables, and skep writes none"))
    }
}

/// A catalog's names have a case, and skep's have none.
fn spelling(names: Vec<String>, name: &str) -> String {
    names
        .into_iter()
        .filter(|known| known.to_lowercase() == name.to_lowercase())
        .min_by_key(|known| known != name)
        .unwrap_or(name.to_owned())
}

impl Catalog for Rest {
    fn address(&self) -> &str {
        &self.address
    }

    fn keys(&self) -> Option<&Thrift> {
        None
    }

    fn databases(&self) -> Result<Vec<String>> {
        self.names(&["namespaces"], self.parent().as_deref(), "namespaces", |levels| {
            levels.as_array()?.last()?.as_str()
        })
    }

    fn tables(&self, database: &str) -> Result<Vec<String>> {
        self.tables_of(database)
    }

    fn table(&self, name: &TableName) -> Result<Option<thrift::Table>> {
        let mut loaded = self.load(&name.database, &name.table)?;
        if loaded.is_none() {
            let database = spelling(self.databases()?, &name.database);
            loaded = self.load(&database, &spelling(self.tables_of(&database)?, &name.table))?;
        }
        Ok(loaded.map(|loaded| {
            let file = loaded["metadata-location"].as_str().unwrap_or_default();
            thrift::Table {
                sd: Some(thrift::StorageDescriptor {
                    location: Some(text(loaded["metadata"]["location"].as_str().unwrap_or(file))),
                    ..Default::default()
                }),
                parameters: Some(map([(TABLE_TYPE, "ICEBERG"), (METADATA_LOCATION, file)]
                    .map(|(key, value)| (key.to_owned(), value.to_owned()))
                    .into())),
                ..Default::default()
            }
        }))
    }

    fn partitions(&self, _: &TableName) -> Result<Vec<thrift::Partition>> {
        Ok(Vec::new())
    }

    fn create_database(&self, _: &str) -> Result<()> {
        self.read_only()
    }

    fn create_table(&self, _: thrift::Table) -> Result<()> {
        self.read_only()
    }

    fn alter_table(&self, _: &TableName, _: thrift::Table) -> Result<()> {
        self.read_only()
    }

    fn add_partitions(&self, _: &TableName, _: &[thrift::Partition]) -> Result<()> {
        self.read_only()
    }

    fn alter_partitions(&self, _: &TableName, _: &[thrift::Partition]) -> Result<()> {
        self.read_only()
    }
}
