// What a machine may ask of the host's kernel. Anything else, and any call newer than this list, fails with ENOSYS,
// which programs take as an older kernel and work around.
//
// Left out on purpose, as the usual roads to the kernel's bugs or to state that no namespace separates: bpf, io_uring,
// userfaultfd, perf_event_open, the keyring, open_by_handle_at, syslog, quotactl, modules, kexec, swap and the clock.

const ALLOWED = {
  files: `access chdir chmod chown close close_range copy_file_range creat dup dup2 dup3 faccessat faccessat2 fadvise64
    fallocate fchdir fchmod fchmodat fchmodat2 fchown fchownat fcntl fdatasync fgetxattr flistxattr flock fremovexattr
    fsetxattr fstat fstatfs fsync ftruncate futimesat getcwd getdents getdents64 getxattr lchown lgetxattr link linkat
    listxattr llistxattr lremovexattr lseek lsetxattr lstat mkdir mkdirat mknod mknodat name_to_handle_at newfstatat open
    openat openat2 pipe pipe2 pread64 preadv preadv2 pwrite64 pwritev pwritev2 read readahead readlink readlinkat readv
    removexattr rename renameat renameat2 rmdir sendfile setxattr splice stat statfs statx symlink symlinkat sync
    sync_file_range syncfs tee truncate umask unlink unlinkat utime utimensat utimes vmsplice write writev`,
  events: `epoll_create epoll_create1 epoll_ctl epoll_pwait epoll_pwait2 epoll_wait eventfd eventfd2 inotify_add_watch
    inotify_init inotify_init1 inotify_rm_watch io_cancel io_destroy io_getevents io_pgetevents io_setup io_submit poll
    ppoll pselect6 select signalfd signalfd4 timerfd_create timerfd_gettime timerfd_settime`,
  memory: `brk get_mempolicy madvise map_shadow_stack mbind membarrier memfd_create mincore mlock mlock2 mlockall mmap
    mprotect mremap mseal msync munlock munlockall munmap pkey_alloc pkey_free pkey_mprotect set_mempolicy`,
  processes: `arch_prctl capget capset clone clone3 execve execveat exit exit_group fork futex futex_waitv get_robust_list
    getcpu getegid geteuid getgid getgroups getpgid getpgrp getpid getppid getpriority getrandom getresgid getresuid
    getrlimit getrusage getsid gettid getuid ioprio_get ioprio_set kcmp personality pidfd_getfd pidfd_open prctl prlimit64
    process_vm_readv process_vm_writev ptrace rseq sched_get_priority_max sched_get_priority_min sched_getaffinity
    sched_getattr sched_getparam sched_getscheduler sched_rr_get_interval sched_setaffinity sched_setattr sched_setparam
    sched_setscheduler sched_yield set_robust_list set_tid_address setfsgid setfsuid setgid setgroups setpgid setpriority
    setregid setresgid setresuid setreuid setrlimit setsid setuid sysinfo times uname vfork wait4 waitid`,
  signals: `alarm kill pause pidfd_send_signal restart_syscall rt_sigaction rt_sigpending rt_sigprocmask rt_sigqueueinfo
    rt_sigreturn rt_sigsuspend rt_sigtimedwait rt_tgsigqueueinfo sigaltstack tgkill tkill`,
  time: `adjtimex clock_adjtime clock_getres clock_gettime clock_nanosleep getitimer gettimeofday nanosleep setitimer time
    timer_create timer_delete timer_getoverrun timer_gettime timer_settime`,
  ipc: `mq_getsetattr mq_notify mq_open mq_timedreceive mq_timedsend mq_unlink msgctl msgget msgrcv msgsnd semctl semget
    semop semtimedop shmat shmctl shmdt shmget`,
  sockets: `accept accept4 bind connect getpeername getsockname getsockopt listen recvfrom recvmmsg recvmsg sendmmsg sendmsg
    sendto setsockopt shutdown socketpair`,
  // For systemd, Docker and browsers' sandboxes. The kernel confines these to the machine's own namespaces.
  containers: `chroot fsconfig fsmount fsopen fspick landlock_add_rule landlock_create_ruleset landlock_restrict_self mount
    mount_setattr move_mount open_tree pivot_root reboot seccomp setdomainname sethostname setns umount2 unshare`,
};

/** Unix, IPv4, IPv6, netlink and packet. Not vsock, which no network namespace contains. */
const SOCKET_FAMILIES = [1, 2, 10, 16, 17];

const BTRFS_IOCTLS = 0x9400;
const FICLONE = 0x40049409;
const FICLONERANGE = 0x4020940d;

function allowIf(name: string, index: number, mask: number, equals: number): object {
  return {
    names: [name],
    action: "SCMP_ACT_ALLOW",
    args: [{ index, op: "SCMP_CMP_MASKED_EQ", value: mask, valueTwo: equals }],
  };
}

export const SECCOMP_PROFILE = {
  defaultAction: "SCMP_ACT_ERRNO",
  defaultErrnoRet: 38,
  syscalls: [
    { names: Object.values(ALLOWED).join(" ").split(/\s+/), action: "SCMP_ACT_ALLOW" },
    ...SOCKET_FAMILIES.map((family) => allowIf("socket", 0, 0xffffffff, family)),
    // A nested subvolume would escape snapshots and quotas, so btrfs's ioctls are denied, but for cloning files.
    // seccomp has no "masked not equal", hence a rule for each bit in which the type may differ.
    ...[8, 9, 10, 11, 12, 13, 14, 15].map((bit) => allowIf("ioctl", 1, 1 << bit, ~BTRFS_IOCTLS & (1 << bit))),
    allowIf("ioctl", 1, 0xffffffff, FICLONE),
    allowIf("ioctl", 1, 0xffffffff, FICLONERANGE),
  ],
};
