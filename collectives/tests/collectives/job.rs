//! Launchers' variables and the rank file.

use xpu_collectives::{Job, Launcher, RankFile, Result};

use crate::support::assert_refused;

fn job(variables: &str) -> Result<Job> {
    let pairs: Vec<_> = variables.split_whitespace().filter_map(|it| it.split_once('=')).collect();
    Job::from_variables(|name| pairs.iter().find(|it| it.0 == name).map(|it| it.1.to_owned()))
}

#[test]
fn each_launcher_is_read_also_inside_a_slurm_job() {
    let srun = "SLURM_PROCID=5 SLURM_STEP_NUM_TASKS=8 SLURM_LOCALID=1 SLURM_STEP_TASKS_PER_NODE=4(x2) SLURM_JOB_ID=77 SLURM_STEP_ID=0";
    let cases = [
        (
            "OMPI_COMM_WORLD_RANK=2 OMPI_COMM_WORLD_SIZE=3 OMPI_COMM_WORLD_LOCAL_RANK=2 OMPI_COMM_WORLD_LOCAL_SIZE=3",
            Launcher::OpenMpi,
            (2, 3, 2, true),
        ),
        (
            "PMI_RANK=3 PMI_SIZE=4 MPI_LOCALRANKID=1 MPI_LOCALNRANKS=2",
            Launcher::Mpich,
            (3, 4, 1, false),
        ),
        (
            "RANK=1 WORLD_SIZE=2 LOCAL_RANK=0 LOCAL_WORLD_SIZE=1",
            Launcher::Torchrun,
            (1, 2, 0, false),
        ),
        ("PMI_RANK=5 PMI_SIZE=8", Launcher::Slurm, (5, 8, 1, false)),
        ("XPU_RANK=1 XPU_SIZE=2", Launcher::Xpu, (1, 2, 1, true)),
    ];
    for (variables, launcher, place) in cases {
        let job = job(&format!("{variables} {srun}")).unwrap();
        assert_eq!(
            (job.launcher, (job.rank, job.size, job.local_rank, job.is_on_one_host)),
            (Some(launcher), place)
        );
    }
    let batch_script = job("SLURM_PROCID=0 SLURM_NTASKS=8").unwrap();
    assert_eq!((batch_script.size, batch_script.launcher), (1, None));
    let torchrun = job("RANK=0 WORLD_SIZE=2 MASTER_ADDR=node0 MASTER_PORT=29500").unwrap();
    assert_eq!(torchrun.meeting.as_deref(), Some("node0:29501"));
}

#[test]
fn a_rank_of_an_unknown_launcher_never_runs_alone() {
    let pals = "PALS_RANKID=5 PMIX_RANK=5 PALS_LOCAL_RANKID=1 PALS_LOCAL_SIZE=4";
    assert_refused(job(pals), "PALS_RANKID shows that a launcher started this process");
    for rank in ["PMIX_RANK=0", "PMI_RANK=0", "PMI_ID=0", "FLUX_TASK_RANK=0"] {
        assert_refused(job(rank), "set XPU_SIZE");
        assert!(!job(&format!("{rank} XPU_SIZE=2")).unwrap().is_on_one_host);
        assert_eq!(job(&format!("{rank} XPU_RANK=0 XPU_SIZE=1")).unwrap().size, 1);
    }
    let job = job(&format!("{pals} XPU_SIZE=8")).unwrap();
    assert_eq!((job.rank, job.size, job.local_rank, job.is_on_one_host), (5, 8, 1, false));
}

#[test]
fn impossible_places_are_refused() {
    assert_refused(job("XPU_RANK=2 XPU_SIZE=2"), "has no rank 2");
    assert_refused(job("XPU_RANK=one XPU_SIZE=2"), "XPU_RANK=one");
    assert_refused(job("XPU_RANK=0 XPU_SIZE=99999999"), "1 to 4096");
    assert_refused(job("XPU_SIZE=2"), "both");
}

#[test]
fn rank_files_are_read_as_people_save_them_and_never_panic() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let read = |text: &[u8]| std::fs::write(&file, text).map(|()| RankFile::read(&file)).unwrap();
    let text = "\u{feff}{\r\n  \"ips\": [\"10.0.0.1\",\r\n \"10.0.0.2\"]\r\n}\r\n\r\n".as_bytes();
    let addresses = read(text).unwrap().addresses(5500).unwrap();
    assert_eq!(addresses, ["10.0.0.1:5500".parse().unwrap(), "10.0.0.2:5501".parse().unwrap()]);
    assert_refused(read(text).unwrap().addresses(65535), "65535");
    assert_refused(read(br#"{"ips": []}"#), "0 ranks");
    assert_refused(read(br#"{"ips": ["node1"]}"#), "invalid IP address");
    assert_refused(read(&vec![b' '; 2 << 20]), "larger than the limit of 1048576 bytes");
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..300 {
        let mut damaged = text.to_vec();
        damaged[random.usize(..text.len())] = random.u8(..);
        assert!(
            read(&damaged).map_or_else(|error| error.is_bad_input(), |file| file.ips.len() == 2)
        );
    }
}
