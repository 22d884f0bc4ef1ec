package attach

import (
	"fmt"
	"os"
	"syscall"
)

// identityOf returns a directory's file index and time of creation, or "".
func identityOf(dir string) string {
	file, err := os.Open(dir)
	if err != nil {
		return ""
	}
	defer func() { _ = file.Close() }()
	var info syscall.ByHandleFileInformation
	if err := syscall.GetFileInformationByHandle(syscall.Handle(file.Fd()), &info); err != nil {
		return ""
	}
	return fmt.Sprintf("%d-%d-%d", info.FileIndexHigh, info.FileIndexLow, info.CreationTime.Nanoseconds())
}
