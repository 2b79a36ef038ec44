//! The commands and flags of `findings`.

use std::path::PathBuf;

use airlock_findings::{FindingId, Justification};
use airlock_ledger::{Chosen, Filter, Format};
use anyhow::{Result, ensure};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use clap::{Args, Subcommand};

#[derive(Subcommand)]
pub enum Findings {
    /// Import a scanner's report, a bill of materials, rows, OpenVEX, or the KEV or EPSS feed
    Import {
        /// The file, or - for standard input
        file: PathBuf,
        /// The repository, for a file that names none
        #[arg(long)]
        repo: Option<String>,
        /// Its source, in place of its tool. A source's report closes what its last one had more
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
    },
    /// List the findings that are neither fixed nor accepted, the most urgent first
    List {
        #[command(flatten)]
        filter: FilterFlags,
        #[arg(long, default_value_t = 50)]
        limit: u32,
        /// How many to pass over
        #[arg(long, default_value_t = 0)]
        offset: u32,
    },
    /// Show one finding, with its history
    Show { id: FindingId },
    /// Accept findings until a date, so that no run works on them
    Accept {
        #[command(flatten)]
        chosen: ChosenFlags,
        /// Why they are accepted
        #[arg(long)]
        reason: String,
        /// The last day, such as 2027-01-31
        #[arg(long, value_name = "DATE")]
        until: String,
        /// Why the repository is not affected at all, if that is so
        #[arg(long, value_parser = word_of(&Justification::ALL))]
        justification: Option<Justification>,
    },
    /// Have the next run try findings again, stuck and accepted ones too
    Retry {
        #[command(flatten)]
        chosen: ChosenFlags,
    },
    /// Print findings in any state as CSV or OpenVEX
    Export {
        #[command(flatten)]
        filter: FilterFlags,
        #[arg(long, default_value = "csv", ignore_case = true, value_parser = word_of(&[Format::Csv, Format::OpenVex]))]
        format: Format,
    },
}

#[derive(Args)]
pub struct FilterFlags {
    /// Repositories, their URLs or globs of them
    #[arg(long)]
    repo: Vec<String>,
    /// The team that owns the repository
    #[arg(long)]
    team: Option<String>,
    /// open, fix_proposed, waiting, stuck, no_fix, accepted, fixed or all
    #[arg(long)]
    state: Vec<String>,
    /// critical, high, medium, low or unknown
    #[arg(long)]
    severity: Vec<String>,
    /// A source that has reported them, such as scan or trivy
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Words in the repository, the package or a name of the advisory
    #[arg(long, value_name = "WORDS")]
    search: Option<String>,
    /// Only those that are past their deadline
    #[arg(long)]
    overdue: bool,
}

#[derive(Args)]
pub struct ChosenFlags {
    /// Their numbers, unless the filters choose them
    #[arg(value_name = "ID")]
    ids: Vec<FindingId>,
    #[command(flatten)]
    filter: FilterFlags,
}

impl From<FilterFlags> for Filter {
    fn from(flags: FilterFlags) -> Self {
        Self {
            repo: flags.repo.join(","),
            team: flags.team.unwrap_or_default(),
            state: flags.state.join(","),
            severity: flags.severity.join(","),
            source: flags.source.unwrap_or_default(),
            search: flags.search.unwrap_or_default(),
            overdue: flags.overdue,
        }
    }
}

impl ChosenFlags {
    /// Refuses flags that choose nothing, which must not pass for everything.
    pub fn read(self) -> Result<Chosen> {
        let filter = Filter::from(self.filter);
        let is_filtered = filter.overdue
            || filter
                .texts()
                .iter()
                .any(|(_, text)| !text.trim().is_empty());
        ensure!(
            self.ids.is_empty() == is_filtered,
            "give the findings' numbers, or else a filter such as --repo"
        );
        Ok(Chosen {
            ids: self.ids,
            filter: is_filtered.then_some(filter),
        })
    }
}

/// Reads one of some cases by its word, and lists the words in the help.
pub fn word_of<T>(cases: &'static [T]) -> impl TypedValueParser<Value = T>
where
    T: Copy + ToString + Send + Sync + 'static,
{
    PossibleValuesParser::new(cases.iter().map(|case| &*case.to_string().leak())).try_map(
        move |word| {
            let case = cases
                .iter()
                .find(|case| case.to_string().eq_ignore_ascii_case(&word));
            case.copied().ok_or("it is none of the possible values")
        },
    )
}
