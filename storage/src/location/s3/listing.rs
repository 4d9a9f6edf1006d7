//! Lets a listing through that holds a key which `object_store` has no path for, such as `a//b`.
//!
//! The crate fails the whole page. Here each such part of a key gets a name, under which the
//! object is reported as a stray and can be neither read nor deleted.

use async_trait::async_trait;
use itertools::Itertools;
use object_store::ClientOptions;
use object_store::client::{
    HttpClient, HttpConnector, HttpError, HttpRequest, HttpResponse, HttpService, ReqwestConnector,
};

#[derive(Debug)]
pub(super) struct Connector;

#[derive(Debug)]
struct Service(HttpClient);

impl HttpConnector for Connector {
    fn connect(&self, options: &ClientOptions) -> object_store::Result<HttpClient> {
        Ok(HttpClient::new(Service(ReqwestConnector::default().connect(options)?)))
    }
}

#[async_trait]
impl HttpService for Service {
    async fn call(&self, request: HttpRequest) -> Result<HttpResponse, HttpError> {
        let is_listing = request.uri().query().is_some_and(|query| query.contains("list-type=2"));
        let response = self.0.execute(request).await?;
        if !is_listing || !response.status().is_success() {
            return Ok(response);
        }
        let (head, body) = response.into_parts();
        let page = with_named_parts(&String::from_utf8_lossy(&body.bytes().await?));
        Ok(HttpResponse::from_parts(head, page.into()))
    }
}

fn with_named_parts(page: &str) -> String {
    let element = |element: &str| match element.split_once('>') {
        Some((tag @ ("Key" | "Prefix"), key)) if !key.is_empty() => {
            let (key, slash) = key.strip_suffix('/').map_or((key, ""), |key| (key, "/"));
            let mut parts = key.split('/').map(|part| match part {
                "" => "(no name)",
                "." => "(dot)",
                ".." => "(dots)",
                part => part,
            });
            format!("{tag}>{}{slash}", parts.join("/"))
        }
        _ => element.to_owned(),
    };
    page.split('<').map(element).join("<")
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_parts_that_no_path_can_have_are_named() {
        let page = "<a x='http://b'><Prefix></Prefix><Key>t//x</Key><Prefix>t//</Prefix><Key>t/d/</Key></a>";
        let named = "<a x='http://b'><Prefix></Prefix><Key>t/(no name)/x</Key><Prefix>t/(no name)/</Prefix><Key>t/d/</Key></a>";
        assert_eq!(super::with_named_parts(page), named);
    }
}
