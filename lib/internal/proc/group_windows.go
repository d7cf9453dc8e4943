package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A Group is a started command and its descendants. They are in a job object
// that kills them when its handle closes, which happens however we die.
type Group struct {
	mu  sync.Mutex
	job windows.Handle // 0 once it is released
}

// Start starts cmd in a new job object. The caller waits for cmd, and calls End or Release.
func Start(cmd *exec.Cmd) (*Group, error) {
	if err := quoteBatchFile(cmd); err != nil {
		return nil, err
	}
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, fmt.Errorf("making a job object: %w", err)
	}
	g := &Group{job: job}
	if err := g.start(cmd); err != nil {
		g.Release()
		return nil, err
	}
	return g, nil
}

// quoteBatchFile rewrites a command that runs a batch file, so that its arguments arrive unchanged.
func quoteBatchFile(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return nil // Start reports it
	}
	// A path such as .\tools\npx gets its extension only as it starts.
	script := cmd.Path
	if !filepath.IsAbs(script) {
		script = filepath.Join(cmd.Dir, script)
	}
	script, err := filepath.Abs(script)
	if err == nil {
		script, err = exec.LookPath(script)
	}
	if err != nil || !isBatchFile(script) {
		return nil
	}
	line, err := batchCommandLine(script, cmd.Args[1:])
	if err != nil {
		return err
	}
	system, err := windows.GetSystemDirectory()
	if err != nil {
		return err
	}
	cmd.Path = filepath.Join(system, "cmd.exe")
	cmd.Env = append(cmd.Environ(), percentVariable+"=%")
	attributes(cmd).CmdLine = line
	return nil
}

var resumeProcess = windows.NewLazySystemDLL("ntdll.dll").NewProc("NtResumeProcess")

// start starts cmd suspended, so that it can start nothing before it is in the job.
func (g *Group) start(cmd *exec.Cmd) error {
	if err := g.setLimits(windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK); err != nil {
		return err
	}
	attributes(cmd).CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_SUSPENDED
	if err := cmd.Start(); err != nil {
		return err
	}
	var failure error
	err := cmd.Process.WithHandle(func(process uintptr) {
		failure = windows.AssignProcessToJobObject(g.job, windows.Handle(process))
		if failure != nil {
			return
		}
		if status, _, _ := resumeProcess.Call(process); status != 0 {
			failure = windows.NTStatus(status)
		}
	})
	if err := errors.Join(err, failure); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
		return fmt.Errorf("putting it in a job object: %w", err)
	}
	return nil
}

func (g *Group) setLimits(flags uint32) error {
	var info windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	info.BasicLimitInformation.LimitFlags = flags
	_, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&info)), uint32(unsafe.Sizeof(info)))
	return err
}

// Signal is Kill, since Windows has no signals.
func (g *Group) Signal(syscall.Signal) error {
	g.Kill()
	return nil
}

// Kill ends every process of the group at once.
func (g *Group) Kill() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.job != 0 {
		_ = windows.TerminateJobObject(g.job, 1)
	}
}

// End is Kill, since Windows has no TERM.
func (g *Group) End(time.Duration) {
	g.Kill()
	g.Release()
}

// Release lets what is left of the group outlive us.
func (g *Group) Release() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.job != 0 {
		_ = g.setLimits(windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK)
		_ = windows.CloseHandle(g.job)
		g.job = 0
	}
}

func attributes(cmd *exec.Cmd) *syscall.SysProcAttr {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = new(syscall.SysProcAttr)
	}
	return cmd.SysProcAttr
}

// Detach keeps cmd out of reach of the signals that our console gets.
func Detach(cmd *exec.Cmd) {
	attributes(cmd).CreationFlags |= windows.CREATE_NEW_PROCESS_GROUP | windows.CREATE_NO_WINDOW
}

// ControlByStdout does nothing on Windows, which has no controlling terminals.
func ControlByStdout(*exec.Cmd) {}

// Shell returns a command that gives line to the system's shell.
func Shell(line string) *exec.Cmd {
	cmd := exec.Command("cmd")
	attributes(cmd).CmdLine = `cmd /S /C "` + line + `"` // cmd.exe does not read Go's quoting
	return cmd
}

// Alive reports whether a process with this id exists.
func Alive(pid int) bool {
	p, err := os.FindProcess(pid)
	if err == nil {
		_ = p.Release()
	}
	return !errors.Is(err, windows.ERROR_INVALID_PARAMETER)
}

// ExitCode returns a process's exit status.
func ExitCode(state *os.ProcessState) int { return state.ExitCode() }

// StopWatching does nothing on Windows, where the kernel ends the jobs.
func StopWatching() {}
