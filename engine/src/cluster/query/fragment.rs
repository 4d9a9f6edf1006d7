//! A part of a plan as a value that can travel, with the files that its scans read.

use std::collections::BTreeSet;
use std::sync::Arc;

use arrow::datatypes::{Schema, SchemaRef};
use datafusion::physical_expr::aggregate::AggregateExprBuilder;
use itertools::Itertools;
use serde::{Deserialize, Serialize};
use skep_dialect::{Error, Result, refuse};
use skep_executor::kernels::batch::{Need, schema_of, types_of};
use skep_executor::kernels::grouping::{Grouping, Measure, Tag};
use skep_executor::kernels::matching::JoinRule;
use skep_executor::operators::aggregate::{Aggregate, Stage};
use skep_executor::operators::join::{Join, Method, Pruning};
use skep_executor::operators::layout::Layout;
use skep_executor::operators::project::{Filter, Project};
use skep_executor::operators::scan::{Scan, Source};
use skep_executor::operators::scan_files::ScanFile;
use skep_executor::operators::{Node, column};
use skep_metastore::{Partition, Snapshot, Table};
use skep_storage::format::ColumnPredicate;
use skep_storage::runs::Extent;
use skep_table::TableReader;

use super::codec::{Codec, Origin, read_schema, write_schema};
use super::{Broadcast, Received};

#[derive(Serialize, Deserialize)]
pub(super) struct Fragment {
    schema: String,
    layout: Layout,
    step: Step,
    inputs: Vec<Fragment>,
}

#[derive(Serialize, Deserialize)]
enum Step {
    Scan(Box<ScanStep>),
    Filter(String),
    Project(Vec<Vec<String>>),
    Aggregate {
        keys: usize,
        calls: Vec<Call>,
        stage: Stage,
    },
    Join(Box<JoinStep>),
    /// Rows that the coordinator has left in staging.
    Rows(Option<Extent>),
}

#[derive(Serialize, Deserialize)]
struct ScanStep {
    table: Table,
    nanos_columns: BTreeSet<String>,
    /// Those of `files`.
    partitions: Vec<Partition>,
    reader: TableReader,
    files: Vec<ScanFile>,
    sources: Vec<Source>,
    schema: String,
    filter: Option<String>,
    predicates: Vec<ColumnPredicate>,
    prunes_buckets: bool,
}

#[derive(Serialize, Deserialize)]
struct Call {
    name: String,
    origin: Origin,
    arguments: Vec<usize>,
    only: Option<usize>,
    tag: Option<Tag>,
}

#[derive(Serialize, Deserialize)]
struct JoinStep {
    kind: String,
    keys: [Vec<usize>; 2],
    nulls_match: Vec<bool>,
    filter: Option<(String, Vec<Need>)>,
    method: Method,
    build: usize,
    /// Each as its side, and its place among the keys.
    pruning: Vec<(usize, usize)>,
}

/// What the leaves of a fragment hold in one unit.
pub(super) trait Leaves {
    fn files(&self, scan: &Node) -> &[&ScanFile];
    fn rows(&self, broadcast: &Node) -> Option<Extent>;
}

impl Fragment {
    /// Fails if an operator or a function cannot travel.
    pub fn of(node: &Node, leaves: &dyn Leaves, codec: &Codec) -> Result<Self> {
        let step = Step::of(node, leaves, codec)?;
        let inputs = node.inputs.iter().filter(|_| !matches!(step, Step::Rows(_)));
        Ok(Self {
            inputs: inputs.map(|input| Self::of(input, leaves, codec)).try_collect()?,
            schema: write_schema(&node.schema)?,
            layout: node.layout.clone(),
            step,
        })
    }

    /// Whether the operator can travel, whatever its inputs are.
    pub fn takes(node: &Node, leaves: &dyn Leaves, codec: &Codec) -> bool {
        Step::of(node, leaves, codec).is_ok()
    }

    pub fn into_node(self, codec: &Codec) -> Result<Node> {
        let mut inputs: Vec<_> =
            self.inputs.into_iter().map(|input| input.into_node(codec)).try_collect()?;
        let (schema, title) = (read_schema(&self.schema)?, String::new());
        let mut node = match (self.step, inputs.pop(), inputs.pop()) {
            (Step::Scan(scan), ..) => {
                Node::new(scan.into_operator(codec)?, title, schema, Layout::none(""), inputs)
            }
            (Step::Rows(rows), ..) => Node::new(
                Received(vec![rows.into_iter().collect()]),
                title,
                schema,
                Layout::none(""),
                inputs,
            ),
            (Step::Filter(condition), Some(input), _) => {
                let condition = codec.read(&condition, &input.schema)?;
                Filter::node(input, condition, title)
            }
            (Step::Project(lists), Some(input), _) => {
                let read = |list: &Vec<String>| {
                    list.iter().map(|expr| codec.read(expr, &input.schema)).try_collect()
                };
                let lists = lists.iter().map(read).try_collect()?;
                Project::node(input, lists, title)?
            }
            (Step::Aggregate { keys, calls, stage }, Some(input), _) => {
                let measures = calls
                    .into_iter()
                    .map(|call| call.into_measure(&input.schema, codec))
                    .try_collect()?;
                let grouping =
                    Grouping::new(types_of(&input.schema).take(keys).collect(), measures)?;
                Aggregate::node(input, grouping, stage, title)
            }
            (Step::Join(join), Some(right), Some(left)) => {
                join.into_node([left, right], schema, codec)?
            }
            _ => refuse!("an operator came without its input"),
        };
        node.layout = self.layout;
        Ok(node)
    }
}

impl Step {
    fn of(node: &Node, leaves: &dyn Leaves, codec: &Codec) -> Result<Self> {
        Ok(if let Some(scan) = node.operator::<Scan>() {
            Self::Scan(ScanStep::of(scan, leaves.files(node), codec)?.into())
        } else if let Some(Filter(condition)) = node.operator() {
            Self::Filter(codec.write(condition)?)
        } else if let Some(Project(lists)) = node.operator() {
            Self::Project(
                lists
                    .iter()
                    .map(|list| list.iter().map(|expr| codec.write(expr)).try_collect())
                    .try_collect()?,
            )
        } else if let Some(Aggregate { grouping, stage }) = node.operator() {
            let calls =
                grouping.measures.iter().map(|measure| Call::of(measure, codec)).try_collect()?;
            Self::Aggregate { keys: grouping.keys.len(), calls, stage: stage.clone() }
        } else if let Some(Join { rule, method, build, pruning, .. }) = node.operator() {
            Self::Join(Box::new(JoinStep {
                kind: rule.kind.to_string(),
                keys: rule.keys.clone(),
                nulls_match: rule.nulls_match.clone(),
                filter: rule
                    .filter
                    .as_ref()
                    .map(|(filter, needs)| {
                        codec.write(filter).map(|filter| (filter, needs.clone()))
                    })
                    .transpose()?,
                method: method.clone(),
                build: *build,
                pruning: pruning
                    .iter()
                    .filter(|it| !it.awaits_shuffle)
                    .map(|it| (it.side, it.key))
                    .collect(),
            }))
        } else if node.operator::<Broadcast>().is_some() {
            Self::Rows(leaves.rows(node))
        } else {
            refuse!("{} cannot travel", node.title)
        })
    }
}

impl ScanStep {
    fn of(scan: &Scan, files: &[&ScanFile], codec: &Codec) -> Result<Self> {
        let (table, partitions) = (
            &scan.snapshot.table,
            files.iter().map(|file| file.partition).sorted().dedup().collect_vec(),
        );
        let renumbered = |file: &&ScanFile| ScanFile {
            partition: partitions.partition_point(|earlier| *earlier < file.partition),
            weight: file.weight.max(1),
            ..ScanFile::clone(file)
        };
        Ok(Self {
            table: table.clone(),
            nanos_columns: table.spec.nanos_columns.clone(),
            files: files.iter().map(renumbered).collect(),
            partitions: partitions
                .iter()
                .map(|at| scan.snapshot.partitions[*at].without_files())
                .collect(),
            reader: scan.reader.clone(),
            sources: scan.sources.clone(),
            schema: write_schema(&scan.schema)?,
            filter: scan.filter.as_ref().map(|filter| codec.write(filter)).transpose()?,
            predicates: scan.predicates.clone(),
            prunes_buckets: scan.prunes_buckets,
        })
    }

    fn into_operator(self, codec: &Codec) -> Result<Scan> {
        let Self {
            mut table,
            nanos_columns,
            partitions,
            reader,
            files,
            sources,
            schema,
            filter,
            predicates,
            prunes_buckets,
        } = self;
        table.spec.nanos_columns = nanos_columns;
        let (snapshot, schema) =
            (Arc::new(Snapshot::of_partitions(table, partitions)), read_schema(&schema)?);
        let filter = filter.map(|filter| codec.read(&filter, &schema)).transpose()?;
        Ok(Scan {
            snapshot,
            reader,
            files,
            sources,
            schema,
            filter,
            predicates,
            prunes_buckets,
            key_filters: Vec::new(),
            tally: Default::default(),
        })
    }
}

impl Call {
    fn of(
        Measure { function, arguments, only, tag, merges }: &Measure,
        codec: &Codec,
    ) -> Result<Self> {
        if *merges {
            refuse!("a second stage does not know the types of its first");
        }
        let (name, origin) =
            (function.fun().name().to_owned(), codec.origin_of_aggregate(function.fun())?);
        Ok(Self { name, origin, arguments: arguments.clone(), only: *only, tag: *tag })
    }

    fn into_measure(self, input: &SchemaRef, codec: &Codec) -> Result<Measure> {
        let call = AggregateExprBuilder::new(
            codec.aggregate(&self.name, &self.origin)?,
            self.arguments.iter().copied().map(column).collect(),
        );
        let function = Arc::new(call.alias(self.name).schema(Arc::clone(input)).build()?);
        Ok(Measure {
            function,
            arguments: self.arguments,
            only: self.only,
            tag: self.tag,
            merges: false,
        })
    }
}

impl JoinStep {
    fn into_node(self, mut inputs: [Node; 2], output: SchemaRef, codec: &Codec) -> Result<Node> {
        let Self { kind, keys, nulls_match, filter, method, build, pruning } = self;
        let both: Arc<Schema> = schema_of(inputs.iter().flat_map(|input| types_of(&input.schema)));
        let rule = JoinRule {
            kind: kind.parse().map_err(Error::Internal)?,
            sides: inputs.each_ref().map(|input| Arc::clone(&input.schema)),
            keys,
            nulls_match,
            filter: filter
                .map(|(filter, needs)| codec.read(&filter, &both).map(|filter| (filter, needs)))
                .transpose()?,
            needs: vec![Need::Plain; output.fields().len()],
            output: Arc::clone(&output),
        };
        let built = matches!(method, Method::Map).then_some(build);
        let pruning = pruning
            .into_iter()
            .filter_map(|key| Pruning::wire(&rule, &mut inputs, key, built))
            .collect();
        let join = Join {
            rule,
            method,
            build,
            pruning,
            hot_rows: u64::MAX,
            is_repeatable: [true; 2],
            events: Default::default(),
        };
        Ok(Node::new(join, String::new(), output, Layout::none(""), inputs.into()))
    }
}
